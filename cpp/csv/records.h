// Finds the rows and fields in CSV text, on several threads. fields.h has the grammar.
//
// The text is cut into blocks at line feeds, and each is scanned as if a record began there. Where
// the block before turns out to end inside quotes, a block is scanned again from its true start.
// So neither the size of the blocks nor the number of threads changes any result.
#pragma once

#include <span>

#include "csv/fields.h"

namespace lineal::csv {

inline constexpr Index kMaxTextBytes = std::numeric_limits<int32_t>::max();

// With its bounds a block stays in a core's cache, but it needs a few score rows, however wide.
constexpr Index block_bytes_for(Index num_fields) {
  return std::clamp<Index>(2048 * num_fields, 1 << 17, 1 << 20);
}

// The start of a line from `place` on, and if one soon comes, of one that reads as a row. It is the
// end of the text if there is none. `place` is not zero.
size_t likely_start(std::string_view text, size_t place, char separator, Index num_fields);

// Consecutive whole records. A row is a record that has something in it.
struct Block {
  // Field j of row i is the text from bounds[rows[i] + j] up to the byte before the next bound.
  std::vector<uint32_t> bounds;
  std::vector<uint32_t> rows;
  Index first_row = 0;  // the number of rows in earlier blocks

  // For each line that starts no row, and each record that has all its fields but nothing in
  // them, the number of this block's rows that start before it.
  std::vector<uint32_t> extra_lines;
  std::vector<uint32_t> empty_records;

  size_t end = 0;
  Flaw flaw = Flaw::none;  // of the record at `end`
  Index num_fields_found = 0;
};

// The field that starts at `bound`, which points into a block's bounds.
inline std::string_view field_at(const char* text, const uint32_t* bound) {
  return {text + bound[0], bound[1] - 1 - bound[0]};
}

// It refers to the text, which must stay unchanged for as long as fields are read. Splitting
// further text with the same object reuses its memory.
class Records {
 public:
  Records(char separator, Index num_fields, Index block_bytes)
      : separator_(separator), num_fields_(num_fields), block_bytes_(block_bytes) {}

  // Takes the records of `text`, up to the first that has a flaw. A last one that lacks its line
  // feed is `unfinished`. The text has at most kMaxTextBytes.
  void split(std::string_view text);

  // Forgets all but the first rows, and any flaw after them.
  void keep_rows(Index count);

  std::string_view text() const { return text_; }
  char separator() const { return separator_; }
  Index num_fields() const { return num_fields_; }
  std::span<const Block> blocks() const { return {blocks_.data(), num_blocks_}; }
  const Block& last_block() const { return blocks_[num_blocks_ - 1]; }
  Index num_rows() const { return last_block().first_row + Index(last_block().rows.size()); }

  std::string_view field(const Block& block, size_t row, Index column) const {
    return field_at(text_.data(), &block.bounds[block.rows[row] + column]);
  }

  // Where a row begins in the text.
  size_t start_of(Index row) const;

  // One of the blocks' lists of row numbers, for the whole text.
  Indices gather(std::vector<uint32_t> Block::* list) const;

 private:
  char separator_;
  Index num_fields_;
  Index block_bytes_;
  std::string_view text_;
  std::vector<Block> blocks_{1};
  size_t num_blocks_ = 1;
};

}  // namespace lineal::csv
