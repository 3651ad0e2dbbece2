#include "csv/columns.h"

#include "base/parallel.h"

namespace lineal::csv {

ColumnResults read_columns(const Records& records, std::span<const ValueColumn> values,
                           std::span<const LabelColumn> labels) {
  constexpr double kCyclesPerCell = 15;
  const std::span<const Block> blocks = records.blocks();
  ColumnResults results;
  results.distinct.resize(labels.size());
  std::vector<std::vector<UnreadCell>> unread(blocks.size());
  // A column of labels is one task, so that its codes need no merging. Those start first.
  const double num_cells = double(records.num_rows()) * double(values.size() + labels.size());
  parallel_for(labels.size() + blocks.size(), kCyclesPerCell * num_cells, [&](size_t task) {
    if (task < labels.size()) {
      results.distinct[task] = read_labels(records, labels[task]);
    } else {
      read_values(records, blocks[task - labels.size()], values, unread[task - labels.size()]);
    }
  });
  results.unread.resize(values.size());
  for (const auto& cells : unread) {
    for (const auto [column, row] : cells) results.unread[column].push_back(row);
  }
  return results;
}

std::string joined_texts(const Records& records, Index field) {
  std::string texts;
  for (const Block& block : records.blocks()) {
    for (size_t row = 0; row < block.rows.size(); ++row) {
      append_text(records.field(block, row, field), records.separator() != kBlanks, texts);
      texts += '\0';
    }
  }
  return texts;
}

}  // namespace lineal::csv
