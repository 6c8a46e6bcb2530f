// Prints a slice as C++ over unsigned integers, addresses too, so that no value
// of an index can make it undefined. Only loads and notes are under conditions.
#include "AddressSlice.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Analysis/ConstantFolding.h"
#include "llvm/Support/FormatVariadic.h"

using namespace llvm;

namespace pemap {
namespace {

unsigned bitsOf(const Value *V) {
  return V->getType()->isPointerTy() ? 64 : V->getType()->getIntegerBitWidth();
}

std::string typeName(unsigned Bits, bool Signed = false) {
  if (Bits == 1)
    return "bool";
  if (Bits == 32)
    return Signed ? "int" : "unsigned";
  if (Bits == 64)
    return Signed ? "long" : "size_t";
  return std::string(Signed ? "signed " : "unsigned ") +
         (Bits == 8 ? "char" : "short");
}

/// Fit to be the operand of any operator.
std::string enclosed(const std::string &Text) {
  int Depth = 0;
  const bool IsLoose = any_of(Text, [&](char C) {
    Depth += (C == '(') - (C == ')');
    return Depth == 0 && C == ' ';
  });
  return IsLoose ? "(" + Text + ")" : Text;
}

std::string both(const std::string &A, const std::string &B) {
  return A.empty() || B.empty() ? A + B : enclosed(A) + " && " + enclosed(B);
}

class SlicePrinter {
public:
  using Node = AddressSlice::Node;
  using Edge = AddressSlice::Edge;
  using Trail = Inspector::Trail;

  SlicePrinter(const AddressSlice &Own, ArrayRef<const Access *> Noted,
               Inspector &Into)
      : Own(Own), M(Own.M), Into(Into) {
    for (const Access *A : Noted)
      Notes[A->Instruction][A->Writes] = A;
    for (const Access *A : Own.steering()) {
      const Access *&Known = Steering[A->Instruction];
      Known = Known && !Known->Exact ? Known : A;
      if (trail(A->Base, Trail::Steers)->Bounds)
        Notes[A->Instruction][0] = A;
    }
  }

  void print() {
    graph(nullptr);
    guard("");
    Into.Code = Head + Text;
  }

private:
  std::vector<Trail>::iterator trail(InputId Base,
                                     decltype(Trail::Does) Does) const {
    return find_if(Into.Trails, [&](const Trail &T) {
      return T.Base == Base && T.Does == Does;
    });
  }

  std::string trailOf(InputId Base, decltype(Trail::Does) Does) const {
    return "$t" + std::to_string(trail(Base, Does) - Into.Trails.begin());
  }

  std::string declare(StringRef Stem, unsigned Bits) {
    std::string Name = Stem.str() + std::to_string(++Counts[Stem]);
    Head += typeName(Bits) + " " + Name + " = {};\n";
    return Name;
  }

  /// What follows runs only if \p Condition holds.
  void guard(const std::string &Condition) {
    if (Condition == Open)
      return;
    Text += Open.empty() ? "" : "}\n";
    Open = Condition;
    Text += Open.empty() ? "" : "if (" + Open + ") {\n";
  }

  void line(const std::string &Condition, const std::string &Statement) {
    guard(Condition);
    Text += Statement + "\n";
  }

  std::string parameter(const Polynomial &Value, unsigned Bits) {
    if (const std::optional<Integer> Fixed = Value.constant();
        Fixed && abs(*Fixed) < INT32_MAX && Bits >= 32)
      return decimal(*Fixed) + (Bits == 64 ? "UL" : "U");
    unite(Into.Parameters, {Value.str()});
    return formatv("{0}$p{1}", Bits == 64 ? "" : "(" + typeName(Bits) + ")",
                   find(Into.Parameters, Value.str()) -
                       Into.Parameters.begin());
  }

  std::string fixed(const Value *V) {
    if (!V->getType()->isPointerTy())
      return parameter(M.Host.valueOf(V, M.Host.isSigned(V)), bitsOf(V));
    const Polynomial Address = M.Host.valueOf(V, false);
    const std::optional<SymbolId> Base = baseOf(Address, M.Table);
    const auto First =
        find_if(Into.Trails, [&](const Trail &T) { return T.Base == Base; });
    if (First == Into.Trails.end())
      return parameter(Address, 64);
    const Polynomial Offset = Address - Polynomial::symbol(*Base);
    return "$b" + std::to_string(First - Into.Trails.begin()) +
           (Offset.isZero() ? "" : " + " + parameter(Offset, 64));
  }

  std::string tableName(const Value *Table) {
    std::string &Name = Tables[Table];
    if (!Name.empty())
      return Name;
    Name = "table" + std::to_string(Tables.size());
    const DataLayout &Layout = M.Nest.Function->getDataLayout();
    const auto *Fixed = dyn_cast<GlobalVariable>(Table);
    const uint64_t Size =
        Fixed ? Layout.getTypeAllocSize(Fixed->getValueType())
              : *cast<AllocaInst>(Table)->getAllocationSize(Layout);
    SmallVector<std::string> Bytes;
    for (uint64_t At = 0; Fixed && At < Size; ++At) {
      const auto *Byte =
          dyn_cast_if_present<ConstantInt>(ConstantFoldLoadFromConst(
              const_cast<Constant *>(Fixed->getInitializer()),
              Type::getInt8Ty(Table->getContext()), APInt(64, At), Layout));
      Bytes.push_back(std::to_string(Byte ? Byte->getZExtValue() : 0));
    }
    Head += formatv("{0}pemap::Table<{1}> {2} = {{{{{3}}};\n",
                    Fixed ? "const " : "", std::max<uint64_t>(Size, 8), Name,
                    join(Bytes, ", "));
    return Name;
  }

  std::string operand(const Value *V) { return enclosed(value(V)); }

  std::string asSigned(const Value *V) {
    return (bitsOf(V) == 1 ? "-(int)" : "(" + typeName(bitsOf(V), true) + ")") +
           operand(V);
  }

  std::string arithmetic(const BinaryOperator &Op) {
    const Value *Left = Op.getOperand(0), *Right = Op.getOperand(1);
    const unsigned Bits = bitsOf(&Op);
    const auto Cast = [&](const std::string &Exact) {
      return "(" + typeName(Bits) + ")" +
             enclosed(Bits == 1 ? enclosed(Exact) + " & 1" : Exact);
    };
    const auto Infix = [&](StringRef Spelling, const std::string &Second) {
      const std::string Whole = (Bits < 32 ? "(unsigned)" : "") +
                                operand(Left) + Spelling.str() + Second;
      return Bits < 32 ? Cast(Whole) : Whole;
    };
    const auto Divide = [&](StringRef Function, bool Signed) {
      return Cast(formatv("pemap::{0}<{1}>({2}, {3})", Function,
                          typeName(std::max(Bits, 32U), Signed),
                          Signed ? asSigned(Left) : value(Left),
                          Signed ? asSigned(Right) : value(Right)));
    };
    const auto Distance = [&] {
      return isa<ConstantInt>(Right)
                 ? value(Right)
                 : formatv("({0} & {1})", operand(Right), Bits - 1).str();
    };
    switch (Op.getOpcode()) {
    case Instruction::Add:
      return Infix(" + ", operand(Right));
    case Instruction::Sub:
      return Infix(" - ", operand(Right));
    case Instruction::Mul:
      return Infix(" * ", operand(Right));
    case Instruction::And:
      return Infix(" & ", operand(Right));
    case Instruction::Or:
      return Infix(" | ", operand(Right));
    case Instruction::Xor:
      return Infix(" ^ ", operand(Right));
    case Instruction::Shl:
      return Infix(" << ", Distance());
    case Instruction::LShr:
      return Infix(" >> ", Distance());
    case Instruction::AShr:
      return Cast(asSigned(Left) + " >> " + Distance());
    case Instruction::SDiv:
    case Instruction::UDiv:
      return Divide("quotientOrZero", Op.getOpcode() == Instruction::SDiv);
    default:
      return Divide("remainderOrZero", Op.getOpcode() == Instruction::SRem);
    }
  }

  std::string comparison(CmpInst::Predicate Test, const Value *Left,
                         const Value *Right) {
    if (Left->getType()->isPointerTy() &&
        getUnderlyingObjectAggressive(Left) !=
            getUnderlyingObjectAggressive(Right))
      Into.UsesAddresses = true;
    const auto Side = [&](const Value *V) {
      return CmpInst::isSigned(Test) ? asSigned(V) : operand(V);
    };
    return Side(Left) + spellingOf(Test) + Side(Right);
  }

  std::string address(const GEPOperator &Offset) {
    SmallMapVector<Value *, APInt, 4> Indices;
    APInt Constant(64, 0);
    Offset.collectOffset(M.Nest.Function->getDataLayout(), 64, Indices,
                         Constant);
    std::string Sum = operand(Offset.getPointerOperand());
    for (const auto &[Index, Scale] : Indices)
      Sum += formatv(" + {0}UL * {1}", Scale.getSExtValue(),
                     bitsOf(Index) == 64 ? operand(Index) : asSigned(Index));
    return Constant.isZero()
               ? Sum
               : formatv("{0} + {1}UL", Sum, Constant.getSExtValue()).str();
  }

  /// Whether \p From, if it has run, takes \p Way; empty if it may.
  std::string takes(const Node &From, const Edge &Way) {
    if (From.Onward.size() + From.Exits.size() == 1 || !Own.decides(From))
      return "";
    if (From.Inner)
      return flagOf(Way);
    const Value *Condition = AddressSlice::conditionOf(*From.Block);
    const auto *Choice = dyn_cast<SwitchInst>(From.Block->getTerminator());
    if (!Choice)
      return From.Block->getTerminator()->getSuccessor(0) == Way.second
                 ? value(Condition)
                 : "!" + operand(Condition);
    const bool IsDefault = Choice->getDefaultDest() == Way.second;
    SmallVector<std::string> Tests;
    for (const auto &Case : Choice->cases())
      if ((Case.getCaseSuccessor() == Way.second) != IsDefault)
        Tests.push_back(operand(Condition) + (IsDefault ? " != " : " == ") +
                        value(Case.getCaseValue()));
    return join(Tests, IsDefault ? " && " : " || ");
  }

  std::string goesOn(const Node &From, const Edge &Way) {
    return both(Reached.at(&From),
                From.Onward.size() > 1 ? takes(From, Way) : "");
  }

  std::string flagOf(const Edge &Exit) {
    std::string &Name = Flags[Exit];
    return Name.empty() ? Name = declare("left", 1) : Name;
  }

  std::string choice(const PHINode &Phi) {
    if (const std::optional<unsigned> Level =
            Own.Graph.levelStartedBy(Phi.getParent())) {
      const std::string Start = value(Phi.getIncomingValueForBlock(
                            M.Nest.Spine[*Level].Loop->getLoopPreheader())),
                        Step = operand(M.Nest.Inductions.at(&Phi).Step);
      return formatv("({0})({1} + (size_t)$i{2} * {3})", typeName(bitsOf(&Phi)),
                     enclosed(Start), *Level, Step);
    }
    const Loop *Around = Own.Graph.loopAround(Phi.getParent());
    std::string Chain;
    for (const auto [Block, V] : zip(Phi.blocks(), Phi.incoming_values())) {
      if (!Own.Graph.nodeOf(Block))
        continue;
      const std::string Taken = Chain.empty()
                                    ? ""
                                    : goesOn(*Own.Graph.nodeOf(Block, Around),
                                             {Block, Phi.getParent()});
      Chain = Taken.empty() ? value(V)
                            : enclosed(Taken) + " ? " + operand(V) + " : " +
                                  enclosed(Chain);
    }
    return Chain;
  }

  std::string compute(const Value *V) {
    if (const auto *Number = dyn_cast<ConstantInt>(V))
      return bitsOf(V) == 1   ? (Number->isOne() ? "true" : "false")
             : bitsOf(V) < 32 ? std::to_string(Number->getZExtValue()) + "U"
             : Number->getValue().isMinSignedValue()
                 ? std::to_string(Number->getZExtValue()) + "U"
                 : std::to_string(Number->getSExtValue()) +
                       (bitsOf(V) == 64 ? "UL" : "U");
    if (isa<UndefValue, ConstantPointerNull, AllocaInst, GlobalVariable>(V))
      return bitsOf(V) == 64 ? "0UL" : "0U";
    if (M.Nest.isFixed(V))
      return fixed(V);
    if (const auto *Offset = dyn_cast<GEPOperator>(V))
      return address(*Offset);
    if (const auto *Phi = dyn_cast<PHINode>(V))
      return choice(*Phi);
    if (const auto *Op = dyn_cast<BinaryOperator>(V))
      return arithmetic(*Op);
    const auto &I = *cast<Instruction>(V);
    const Value *First = I.getOperand(0);
    const std::string Cast = "(" + typeName(bitsOf(V)) + ")";
    if (const auto *Test = dyn_cast<ICmpInst>(V))
      return comparison(Test->getPredicate(), First, I.getOperand(1));
    if (const auto *Extreme = dyn_cast<MinMaxIntrinsic>(V))
      return comparison(Extreme->getPredicate(), First, I.getOperand(1)) +
             " ? " + operand(First) + " : " + operand(I.getOperand(1));
    if (isa<IntrinsicInst>(V))
      return formatv("{0}({1} < 0 ? -{2} : {2})", Cast, asSigned(First),
                     "(size_t)" + operand(First));
    if (isa<SelectInst>(V))
      return operand(First) + " ? " + operand(I.getOperand(1)) + " : " +
             operand(I.getOperand(2));
    Into.UsesAddresses = Into.UsesAddresses || isa<PtrToIntInst>(V);
    return Cast + (isa<SExtInst>(V) ? asSigned(First)
                   : bitsOf(V) == 1 ? "(" + operand(First) + " & 1)"
                                    : operand(First));
  }

  std::string value(const Value *V) {
    const auto Known = Names.find(V);
    return Known == Names.end() ? compute(V) : Known->second;
  }

  /// A statement that copies so many bytes from \p From to \p Target.
  std::string fetch(const Instruction &I, const Value *From,
                    const std::string &Target, uint64_t Bytes) {
    if (const Value *Table = AddressSlice::tableAt(From))
      return formatv("{0}.get({1}, {2}, {3});", tableName(Table), value(From),
                     Target, Bytes);
    const Access &A = *Steering.at(&I);
    Into.UsesAddresses = Into.UsesAddresses || I.getType()->isPointerTy();
    Into.GuessesLoads = Into.GuessesLoads || !Own.isCertain(I.getParent());
    // The runtime has made sure of an exact box.
    const bool IsSafe = A.Exact && Own.isCertain(I.getParent()) &&
                        !trail(A.Base, Trail::Steers)->Bounds;
    return formatv("if (!trace.{0}({1}, {2}, {3}, {4}))\nreturn;",
                   IsSafe ? "loads" : "mayLoad", trailOf(A.Base, Trail::Steers),
                   value(From), Target, Bytes);
  }

  std::string fill(const Instruction &I) {
    const auto *Block = dyn_cast<MemIntrinsic>(&I);
    const Value *To = I.getOperand(Block ? 0 : 1);
    const std::string Table = tableName(AddressSlice::tableAt(To));
    if (!Block)
      return formatv("{0}.put({1}, ({2}){3});", Table, value(To),
                     typeName(bitsOf(I.getOperand(0))),
                     operand(I.getOperand(0)));
    const uint64_t Bytes =
        cast<ConstantInt>(Block->getLength())->getZExtValue();
    const std::string Target =
        formatv("{0}.room({1}, {2})", Table, value(To), Bytes);
    return isa<MemSetInst>(I) ? formatv("memset({0}, {1}, {2});", Target,
                                        value(I.getOperand(1)), Bytes)
                                    .str()
                              : fetch(I, I.getOperand(1), Target, Bytes);
  }

  void note(const Access &A, const std::string &Condition) {
    const Instruction &I = *A.Instruction;
    const std::string Name = trailOf(A.Base, A.Writes ? Trail::Writes
                                             : Steering.contains(&I)
                                                 ? Trail::Steers
                                                 : Trail::Reads),
                      Address = value(AddressSlice::pointerOf(A));
    if (Own.walksRow(A)) {
      const std::string Last = declare("last", 64);
      Rows.back().push_back(
          formatv("trace.touches({0}, {1} + {2} - {2} * @, {2} * @);", Name,
                  Last, A.Bytes));
      return line(Condition, Last + " = " + Address + ";");
    }
    const auto *Block = dyn_cast<MemIntrinsic>(&I);
    line(Condition,
         formatv("trace.touches({0}, {1}, {2});", Name, Address,
                 Block ? value(Block->getLength()) : std::to_string(A.Bytes)));
  }

  void instruction(const Instruction &I, const std::string &Condition) {
    for (const Access *A : Notes.lookup(&I))
      if (A)
        note(*A, Condition);
    if (!Own.includes(&I) || M.Nest.isFixed(&I) || Names.contains(&I) ||
        isa<AllocaInst>(I))
      return;
    if (I.mayWriteToMemory())
      return line(Condition, fill(I));
    if (isa<LoadInst>(I)) {
      const std::string Name = Names[&I] = declare("loaded", bitsOf(&I));
      return line(Condition,
                  fetch(I, I.getOperand(0), "&" + Name, (bitsOf(&I) + 7) / 8));
    }
    constexpr size_t LongestInline = 60;
    const std::string Expression = compute(&I);
    const auto Uses = count_if(I.users(), [&](const User *Other) {
      return Own.includes(Other) || Notes.contains(cast<Instruction>(Other));
    });
    if (Expression.size() <= LongestInline && (Uses < 2 || isa<CastInst>(I))) {
      Names[&I] = Expression;
      return;
    }
    Names[&I] = declare("value", bitsOf(&I));
    line(Condition == Open ? Open : "", Names[&I] + " = " + Expression + ";");
  }

  /// Whether the loops that \p Exit leaves have other ways out.
  bool needsFlag(const Edge &Exit) const {
    for (const Loop *L = Own.Graph.loopAround(Exit.first);
         L && !L->contains(Exit.second); L = L->getParentLoop())
      if (const Node *Whole = Own.Graph.nodeOf(*L);
          Whole && Whole->Onward.size() + Whole->Exits.size() > 1)
        return true;
    return false;
  }

  /// Prints first what the test of \p L loads again and again.
  void loadBounds(const Loop &L, const std::string &Condition) {
    SmallPtrSet<const Value *, 8> Fixed;
    for (const Instruction &I : *L.getHeader())
      if (Own.includes(&I) && !isa<PHINode>(I) &&
          (!I.mayReadOrWriteMemory() ||
           (isa<LoadInst>(I) && Steering.contains(&I))) &&
          all_of(I.operand_values(), [&](const Value *V) {
            return L.isLoopInvariant(V) || Fixed.contains(V);
          })) {
        Fixed.insert(&I);
        instruction(I, Condition);
        Notes.erase(&I);
      }
  }

  void loop(const Node &Whole, const std::string &Condition) {
    const Loop &L = *Whole.Inner;
    for (const Edge &Exit : concat<const Edge>(Whole.Onward, Whole.Exits))
      if (needsFlag(Exit))
        line("", flagOf(Exit) + " = false;");
    SmallVector<const PHINode *> Carried;
    for (const PHINode &Phi : L.getHeader()->phis())
      if (Own.includes(&Phi)) {
        const std::string Start =
            value(Phi.getIncomingValueForBlock(L.getLoopPreheader()));
        Names[&Phi] = declare("step", bitsOf(&Phi));
        line(Condition, Names[&Phi] + " = " + Start + ";");
        Carried.push_back(&Phi);
      }
    loadBounds(L, Condition);
    const std::string Trips = declare("trips", 64);
    line(Condition, "for (" + Trips + " = 0;; " + Trips + "++) {");
    Open.clear();
    Rows.emplace_back();
    graph(&L);
    const bool Ends =
        M.Values.shapeOf(&L).Counted && Own.isCertain(L.getHeader());
    guard("");
    if (!Ends)
      line("", Own.isCertain(L.getHeader())
                   ? "if (!trace.repeats(1))\nreturn;"
                   : "if (!trace.mayRepeat())\nreturn;");
    // Each new value may need the old value of another.
    std::string Assignments;
    for (const PHINode *Phi : Carried) {
      std::string Next = value(Phi->getIncomingValueForBlock(L.getLoopLatch()));
      if (Carried.size() > 1) {
        Text += formatv("const auto next_{0} = {1};\n", Names[Phi], Next);
        Next = "next_" + Names[Phi];
      }
      Assignments += Names[Phi] + " = " + Next + ";\n";
    }
    Text += Assignments + "}\n";
    Open = Condition;
    for (const std::string &Note : Rows.pop_back_val())
      line(Condition, join(split(Note, '@'), Trips));
    if (Ends)
      line(Condition, "if (!trace.repeats(" + Trips + "))\nreturn;");
  }

  std::string conditionOf(const Node &Next) {
    SmallVector<std::string> Causes;
    for (const ControlGraph::Branch &Cause : Next.Causes)
      if (std::string Taken = goesOn(*Cause.From, Cause.Way); Taken.empty())
        return "";
      else if (!is_contained(Causes, Taken))
        Causes.push_back(std::move(Taken));
    if (Causes.empty() ||
        (Causes.size() == 1 && enclosed(Causes[0]) == Causes[0]))
      return join(Causes, "");
    const std::string Any = Causes.size() == 1
                                ? Causes[0]
                                : join(map_range(Causes, enclosed), " || ");
    std::string &Name = Conditions[{Next.Around, Any}];
    if (Name.empty()) {
      Name = declare("reached", 1);
      line("", Name + " = " + Any + ";");
    }
    return Name;
  }

  void graph(const Loop *L) {
    for (const Node &Next : Own.Graph.nodesOf(L)) {
      const std::string Condition = Reached[&Next] =
          Own.includes(Next) ? conditionOf(Next) : "";
      if (!Next.Inner)
        for (const Instruction &I : *Next.Block)
          instruction(I, Condition);
      else if (Own.includes(Next.Inner))
        loop(Next, Condition);
      for (const Edge &Exit : Next.Exits)
        line(Condition,
             formatv("if ({0}) {{\n{1}break;\n}",
                     takes(Next, Exit).empty() ? "true" : takes(Next, Exit),
                     needsFlag(Exit) && !Next.Inner
                         ? flagOf(Exit) + " = true;\n"
                         : ""));
    }
  }

  const AddressSlice &Own;
  Model &M;
  Inspector &Into;
  /// The read and the write of each instruction.
  DenseMap<const Instruction *, std::array<const Access *, 2>> Notes;
  DenseMap<const Instruction *, const Access *> Steering;

  /// Declarations, statements, and the condition that the last of those is in.
  std::string Head, Text, Open;
  /// For each open loop, the notes that follow it. '@' is its number of trips.
  SmallVector<std::vector<std::string>> Rows;
  StringMap<unsigned> Counts;
  std::map<const Value *, std::string> Names, Tables;
  std::map<const Node *, std::string> Reached;
  std::map<Edge, std::string> Flags;
  std::map<std::pair<const Loop *, std::string>, std::string> Conditions;
};

} // namespace

void printSlice(const AddressSlice &Own, ArrayRef<const Access *> Noted,
                Inspector &Into) {
  SlicePrinter(Own, Noted, Into).print();
}

} // namespace pemap
