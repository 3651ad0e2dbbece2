#include "csv/records.h"

#include <bit>
#include <cstring>

#ifdef __SSE2__
#include <immintrin.h>
#endif

namespace lineal {
namespace {

constexpr Index kWord = 64;

// Bit i is set where byte i of 64 is `wanted`.
uint64_t find_bytes(const char* bytes, char wanted) {
  uint64_t bits = 0;
#if defined(__AVX512BW__)
  bits = _mm512_cmpeq_epi8_mask(_mm512_loadu_si512(bytes), _mm512_set1_epi8(wanted));
#elif defined(__SSE2__)
  for (int i = 0; i < kWord; i += 16) {
    const __m128i part = _mm_loadu_si128(reinterpret_cast<const __m128i*>(bytes + i));
    bits |= uint64_t(_mm_movemask_epi8(_mm_cmpeq_epi8(part, _mm_set1_epi8(wanted)))) << i;
  }
#else
  for (int i = 0; i < kWord; ++i) bits |= uint64_t(bytes[i] == wanted) << i;
#endif
  return bits;
}

// Bit i is set where an odd number of bits up to and including i are set.
uint64_t running_parity(uint64_t bits) {
  for (int shift = 1; shift < kWord; shift *= 2) bits ^= bits << shift;
  return bits;
}

bool is_blank(std::string_view record, char separator) {
  return std::all_of(record.begin(), record.end(), [&](char c) {
    return c == separator || c == ' ' || c == '\t' || c == '\r' || c == '"';
  });
}

}  // namespace

RecordScan scan_records(std::string_view text, char separator, Index num_fields,
                        Indices* record_lines) {
  RecordScan scan;
  const Index size = Index(text.size());
  Index separators = 0, lines = 0;
  uint64_t in_quotes = 0;  // all ones while a quote is open at the start of a word
  for (Index base = 0; base < size; base += kWord) {
    const char* word = text.data() + base;
    char padded[kWord];
    if (size - base < kWord) {
      std::memset(padded, 0, kWord);
      word = static_cast<char*>(std::memcpy(padded, word, size - base));
    }
    const uint64_t quotes = find_bytes(word, '"'), breaks = find_bytes(word, '\n');
    const uint64_t quoted = quotes ? running_parity(quotes) ^ in_quotes : in_quotes;
    in_quotes = uint64_t(int64_t(quoted) >> 63);
    for (uint64_t rest = quotes; rest; rest &= rest - 1) {
      const int bit = std::countr_zero(rest);
      const Index outside = base + bit + (quoted >> bit & 1 ? -1 : 1);
      const char c = outside >= 0 && outside < size ? text[outside] : '\n';
      scan.has_stray_quote |= c != separator && c != '\n' && c != '\r' && c != '"';
    }
    uint64_t marks = find_bytes(word, separator) & ~quoted;
    for (uint64_t ends = breaks & ~quoted; ends; ends &= ends - 1) {
      const uint64_t through = ends ^ (ends - 1);
      const Index start = scan.end, end = base + std::countr_zero(ends) + 1;
      separators += std::popcount(marks & through);
      marks &= ~through;
      if (is_blank(text.substr(start, end - 1 - start), separator)) {
        scan.blank.insert(scan.blank.end(), {start, end});
      } else {
        if (separators + 1 != num_fields && scan.ragged.empty()) {
          scan.ragged = {scan.num_lines, separators + 1};
        }
        if (record_lines) record_lines->push_back(scan.num_lines);
        ++scan.num_records;
      }
      separators = 0;
      scan.end = end;
      scan.num_lines = lines + std::popcount(breaks & through);
    }
    separators += std::popcount(marks);
    lines += std::popcount(breaks);
  }
  return scan;
}

}  // namespace lineal
