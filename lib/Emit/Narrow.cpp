// The parts of a body and a launcher that <pemap/narrow.h> needs:
//
//   gray[i] = rgb[3 * i + 1];  ->  pemap::held<1>(run, 0, gray[i]) =
//                                      pemap::held<0>(run, 0, rgb[3 * i + 1]);
#include "Body.h"
#include "Launcher.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FormatVariadic.h"

using llvm::formatv;

namespace pemap {

/// Makes the body use the streams, and defines the type that describes them.
std::string BodyEmitter::holdInRuns(const NarrowRuns &Runs) {
  llvm::SmallVector<std::string> Types;
  for (const auto [Number, Stream] : llvm::enumerate(Runs.Streams)) {
    std::string Arguments = Defs.declareMutable(Stream.Element);
    if (Stream.Step > 1 || Stream.Width > 1)
      Arguments += ", " + std::to_string(Stream.Step);
    if (!Stream.Stored && Stream.Width > 1)
      Arguments += ", " + std::to_string(Stream.Width);
    Types.push_back(formatv("pemap::{0}{1}{2}<{3}>",
                            Stream.Loaded ? "Loaded" : "",
                            Stream.Loaded && Stream.Stored ? "And" : "",
                            Stream.Stored ? "Stored" : "", Arguments));
    for (const NarrowStream::Use &Use : Stream.Uses)
      Code.Wrapped[Use.Lvalue] = [this, Number, Use](const std::string &Text) {
        std::string Place = std::to_string(Use.Place);
        if (Use.Counter)
          Place = Code.nameOf(*Use.Counter) + (Use.Place ? " + " + Place : "");
        return formatv("pemap::held<{0}>({1}, {2}, {3})", Number, RunName,
                       Place, Text)
            .str();
      };
  }
  Names.Runs = Defs.Identifiers.global(Names.Body + "_runs");
  return formatv("using {0} = pemap::Runs<{1}>;\n\n", Names.Runs,
                 llvm::join(Types, ", "));
}

/// The statement that defines \p Name as the runs of \p Launch.
std::string LauncherEmitter::planRuns(const NarrowRuns &Runs,
                                      const std::string &Name,
                                      const std::string &Launch) {
  llvm::SmallVector<std::string> Apart, Addresses;
  for (const auto &[First, Second] : Runs.Apart) {
    const std::string Left = pointerTo(First), Right = pointerTo(Second);
    Apart.push_back(
        formatv("pemap::address({0}) != pemap::address({1})", Left, Right));
  }
  for (const NarrowStream &Stream : Runs.Streams) {
    const std::string Base = onDevice(Stream.Base, pointerTo(Stream.Base)),
                      Offset = formula(Stream.Offset);
    llvm::SmallVector<std::string> Strides;
    for (const Formula &Stride : Stream.Strides)
      Strides.push_back(formula(Stride));
    Addresses.push_back(formatv("pemap::StreamAddress({0}, {1}, {{{2}})", Base,
                                Offset, llvm::join(Strides, ", ")));
  }
  return formatv("const {0} {1}({2}, /*areApart=*/{3}, {4});\n", Names.Runs,
                 Name, Launch,
                 Apart.empty() ? "true" : llvm::join(Apart, " && "),
                 llvm::join(Addresses, ", "));
}

} // namespace pemap
