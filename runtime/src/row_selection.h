#ifndef PEMAP_RUNTIME_ROW_SELECTION_H
#define PEMAP_RUNTIME_ROW_SELECTION_H

#include "byte_set.h"

#include <vector>

namespace pemap::runtime {

/// An entry in a table of pointers, with the host's values.
struct Row {
  Address slot;
  Address begin;
  /// Zero unless it is known where the rows end.
  Address end;

  bool operator==(const Row &) const = default;
};

/// The rows that some entries of a table point to.
class RowSelection {
public:
  /// Evenly spaced rows with one window.
  struct Run {
    Address first;
    long spacing;
    long count;
    Range window;
  };

  RowSelection(std::vector<Row> rows, long endDistance, bool hasEnds);

  /// In the order in which the table was read.
  const std::vector<Row> &rows() const { return entries; }
  /// In rising order, and without the rows that have no window.
  const std::vector<Run> &runs() const { return evenRuns; }
  bool hasEnds() const { return areEndsKnown; }
  /// Not 0 if the table itself holds pointers to the ends.
  long endDistance() const { return distanceToEnd; }

  /// The offsets from its pointer that may belong to the row.
  Range windowOf(const Row &row) const;
  /// The hull of every window.
  Range widestWindow() const { return widest; }

  /// The hull of the row's bytes at these offsets.
  Range hullOf(const Row &row, Range offsets) const {
    return offsets.within(windowOf(row)).shifted(row.begin);
  }
  /// At least the hull of that for all rows.
  Range hullOf(Range offsets) const;
  /// How many bytes the rows have in all, with up to this many in each.
  long bytesUpTo(long perRow) const;

private:
  std::vector<Row> entries;
  long distanceToEnd;
  bool areEndsKnown;
  std::vector<Run> evenRuns;
  Range starts;
  Range widest;
  long windowBytes = 0;
};

} // namespace pemap::runtime

#endif // PEMAP_RUNTIME_ROW_SELECTION_H
