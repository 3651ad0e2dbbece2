#include "csv/columns.h"

#include "base/parallel.h"

namespace lineal::csv {

ColumnResults read_columns(const Records& records, std::span<const ValueColumn> values,
                           std::span<const LabelColumn> labels) {
  constexpr double kCyclesPerCell = 15;
  const std::span<const Block> blocks = records.blocks();
  ColumnResults results;
  results.distinct.resize(labels.size());
  std::vector<std::vector<Leftovers>> by_block(blocks.size());
  // A column of labels is one task, so that its codes need no merging. Those start first.
  const double num_cells = double(records.num_rows()) * double(values.size() + labels.size());
  parallel_for(labels.size() + blocks.size(), kCyclesPerCell * num_cells, [&](size_t task) {
    if (task < labels.size()) {
      results.distinct[task] = read_labels(records, labels[task]);
    } else {
      const size_t block = task - labels.size();
      by_block[block] = read_values(records, blocks[block], values);
    }
  });
  results.leftovers.resize(values.size());
  for (const std::vector<Leftovers>& own : by_block) {
    for (size_t j = 0; j < values.size(); ++j) {
      Leftovers& all = results.leftovers[j];
      all.unread.insert(all.unread.end(), own[j].unread.begin(), own[j].unread.end());
      all.is_all_finite &= own[j].is_all_finite;
    }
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
