// The parts of a footprint that only the user's data can tell: the range of an
// index array, and the rows behind a table of pointers.
#ifndef PEMAP_RUNTIME_LOOKUPS_H
#define PEMAP_RUNTIME_LOOKUPS_H

#include "coherence.h"
#include "footprint.h"

#include <unordered_map>

namespace pemap::runtime {

class Session;

/// One thread's answers. Each is reused without a look at the data for as long
/// as a session knows the data to be unchanged.
class Lookups {
public:
  void beginNest();

  /// Describe the positions to look at here, with Footprint::assignPositions.
  Footprint &positions() { return question.positions; }
  /// The session may be null. These two may throw DeviceError.
  Values values(detail::IntegerType type, Session *session);
  /// Null if there are absurdly many. Equal tables give the same object, so
  /// that footprints compare quickly.
  std::shared_ptr<const RowSelection> rows(long endDistance, Session *session);

  /// After the nest ran in the session, which now has copies of its data.
  void entrustTo(const Session &session, const Footprint &footprint);

  /// Footprint::hasConflict, remembered where it takes time for each row.
  bool hasConflict(const Footprint &footprint);

private:
  struct Question {
    Footprint positions;
    bool asksForRows = false;
    bool isSigned = false;
    long endDistance = 0;
    bool operator==(const Question &) const = default;
  };

  struct Answer {
    Question question;
    Witness witness;
    Values values = {};
    std::shared_ptr<const RowSelection> rows;
  };

  Answer &answerToQuestion();
  std::optional<std::vector<Rectangle>> prepareToRead(Answer &answer,
                                                      Session *session);
  void addWeight(long rows);

  Question question;
  std::unordered_multimap<size_t, Answer> answers;
  std::vector<Answer *> readForThisNest;
  std::vector<Row> rowsRead;
  std::unordered_multimap<size_t, Footprint> withoutConflict;
  /// The memory of all that, and of its largest item, in rows' worth.
  long weight = 0;
  long heaviest = 0;
};

} // namespace pemap::runtime

#endif // PEMAP_RUNTIME_LOOKUPS_H
