#include "Evaluator.h"

using namespace llvm;

namespace pemap {
namespace {
/// Distinct from the two readings of an unknown value. Each role is followed by
/// its twin for what comes from data.
constexpr int QuotientRole = 2, RemainderRole = 4;
} // namespace

std::optional<Pieces> Evaluator::byConstant(const Instruction &I,
                                            Pieces Dividend,
                                            const Integer &Divisor,
                                            bool Remainder, bool TowardsZero) {
  const bool FromData = any_of(Dividend, [&](const Piece &Case) {
    return Table.comesFromData(Case.Value);
  });
  const auto Own = [&](int Role) {
    return Polynomial::symbol(
        symbolFor(&I, Role + FromData,
                  {.Kind = FromData ? Symbol::Unknown : Symbol::Derived,
                   .IsMultiplier = Remainder && Role == QuotientRole}));
  };
  const Polynomial Quotient = Own(QuotientRole);
  const Set Points = domainOf(I.getParent()).Points;
  Pieces Result;
  for (Piece &Case : Dividend) {
    // A remainder has a small range anyway, which is not worth a guard.
    if (!Table.isAffine(Case.Value) || (Remainder && !Case.Needs.empty()))
      return std::nullopt;
    const Polynomial Rest =
        Remainder ? Own(RemainderRole) : Case.Value - Quotient * Divisor;
    Set When = Table.between(0, Rest, Divisor - 1);
    const Set Negative = Table.nonNegative(-Case.Value - 1);
    if (TowardsZero &&
        !Table.withLimits(Points.intersect(Case.When).intersect(Negative))
             .is_empty())
      When = When.subtract(Negative).unite(
          Negative.intersect(Table.between(1 - Divisor, Rest, 0)));
    if (Remainder)
      When = When.intersect(Table.zero(Case.Value - Quotient * Divisor - Rest));
    Case.When = Case.When.intersect(When);
    Case.Value = Remainder ? Rest : Quotient;
    Case.Signed = TowardsZero || I.getOpcode() == Instruction::AShr;
    Case.Unsigned = !Case.Signed;
    Case.Strides.clear();
    Result.push_back(std::move(Case));
  }
  return Result;
}

std::optional<Pieces> Evaluator::byVariable(const Instruction &I, bool Signed,
                                            bool Remainder) {
  const Set Points = domainOf(I.getParent()).Points;
  const Pieces Divisors = exact(I.getOperand(1), Signed, I.getParent());
  if (Divisors.size() != 1 || Table.varies(Divisors.front().Value))
    return std::nullopt;
  const Piece &Divisor = Divisors.front();
  std::optional<Guards> Needs =
      within(Divisor, Integer(1), std::nullopt, Points);
  if (!Needs)
    return std::nullopt;
  unite(*Needs, Divisor.Needs);

  Pieces Dividends = exact(I.getOperand(0), Signed, I.getParent());
  const bool IsPlain = Dividends.size() == 1 &&
                       Dividends.front().Needs.empty() &&
                       Table.isAffine(Dividends.front().Value);
  const auto Always = [&](const Polynomial &P) {
    return IsPlain &&
           Table
               .withLimits(Points.intersect(Dividends.front().When)
                               .intersect(Table.nonNegative(Divisor.Value - 1))
                               .intersect(Table.nonNegative(-P - 1)))
               .is_empty();
  };
  const Polynomial Dividend = IsPlain ? Dividends.front().Value : 0;
  const bool NonNegative = !Signed || Always(Dividend);

  // A periodic neighbour, such as (i + d + n) % n, wraps at most twice.
  if (Remainder && NonNegative && Always(Divisor.Value * 3 - 1 - Dividend)) {
    unite(Dividends.front().Needs, *Needs);
    Pieces Wrapped;
    for (const int Times : {0, 1, 2}) {
      Piece Case = Dividends.front();
      Case.Value = Dividend - Divisor.Value * Times;
      Case.When =
          Case.When.intersect(Table.between(0, Case.Value, Divisor.Value - 1));
      if (!Case.When.intersect(Points).is_empty())
        Wrapped.push_back(std::move(Case));
    }
    return Wrapped;
  }

  const SymbolId Id = symbolFor(&I, QuotientRole + 1,
                                {.Kind = Symbol::Unknown,
                                 .Signed = Signed,
                                 .Operation = Remainder ? nullptr : &I});
  Piece Result = fixed(Polynomial::symbol(Id), Signed, !Signed);
  Result.Exact = false;
  Result.Needs = *Needs;
  if (Remainder) {
    Result.When = Table.between(NonNegative ? 0 : 1 - Divisor.Value,
                                Result.Value, Divisor.Value - 1);
  } else if (NonNegative && IsPlain) {
    Result.When =
        Dividends.front().When.intersect(Table.nonNegative(Result.Value));
  }
  if (IsPlain && Dividends.front().When.is_equal(Table.everything())) {
    Division &Pair = Divisions[{I.getOperand(0), I.getOperand(1)}];
    Pair.Dividend = Dividend;
    Pair.Divisor = Divisor.Value;
    (Remainder ? Pair.Remainder : Pair.Quotient) = Id;
  }
  return Pieces{Result};
}

std::optional<Pieces> Evaluator::masked(const Instruction &I) {
  const unsigned MaskSide = Nest.isFixed(I.getOperand(1)) ? 1 : 0;
  const Value *Mask = I.getOperand(MaskSide);
  if (const auto *Constant = dyn_cast<ConstantInt>(Mask)) {
    if (!Constant->getValue().isMask())
      return std::nullopt;
    return byConstant(I, modular(I.getOperand(1 - MaskSide)),
                      Integer(Constant->getValue().zext(130)) + 1, true, false);
  }
  if (!Nest.isFixed(Mask))
    return std::nullopt;
  Piece Result = fixed(
      Polynomial::symbol(symbolFor(&I, QuotientRole + 1, {Symbol::Unknown})),
      false, true);
  Result.When = Table.between(0, Result.Value, Host.valueOf(Mask, false));
  Result.Exact = false;
  return Pieces{Result};
}

/// (i << 5) | j is a sum if j fits the gap, and i ^ 1 stays near i.
std::optional<Pieces> Evaluator::lowBits(const Instruction &I) {
  const Set Points = domainOf(I.getParent()).Points;
  for (const unsigned Side : {0, 1}) {
    const Pieces High = modular(I.getOperand(Side)),
                 Low = modular(I.getOperand(1 - Side));
    if (High.size() != 1 || Low.size() != 1 || High[0].Value.isZero() ||
        !Table.isAffine(Low[0].Value))
      continue;
    const Integer Gap = gcd(High[0].Value.content(), Integer(int64_t{1} << 30));
    const Set Where = Points.intersect(Low[0].When);
    if (Gap > 1 && Table.withLimits(Where).is_subset(
                       Table.between(0, Low[0].Value, Gap - 1)))
      return combine(High, Low, I.getParent(),
                     [](Piece &Sum, const Piece &Term) {
                       Sum.Value += Term.Value;
                       return true;
                     });
    const std::optional<Integer> Bits = Low[0].Value.constant();
    if (!Bits || *Bits <= 0 || *Bits >= (1 << 20) ||
        !Table.isAffine(High[0].Value))
      continue;
    // Both lie in one aligned block.
    const auto Block =
        static_cast<int64_t>(NextPowerOf2(static_cast<int64_t>(*Bits)));
    const Polynomial First =
        Polynomial::symbol(symbolFor(&I, QuotientRole + 1, {Symbol::Unknown})) *
        Block;
    Piece Near = High[0];
    Near.Value =
        Polynomial::symbol(symbolFor(&I, RemainderRole + 1, {Symbol::Unknown}));
    Near.When =
        Near.When
            .intersect(Table.between(First, High[0].Value, First + Block - 1))
            .intersect(Table.between(First, Near.Value, First + Block - 1));
    Near.Exact = false;
    return Pieces{Near};
  }
  return std::nullopt;
}

std::optional<Pieces> Evaluator::division(const Instruction &I) {
  const unsigned Opcode = I.getOpcode();
  if (Opcode == Instruction::And)
    return masked(I);
  if (Opcode == Instruction::Or || Opcode == Instruction::Xor)
    return lowBits(I);
  const bool Shifts =
      Opcode == Instruction::AShr || Opcode == Instruction::LShr;
  if (!Shifts && !I.isIntDivRem())
    return std::nullopt;
  const bool Remainder =
      Opcode == Instruction::SRem || Opcode == Instruction::URem;
  const bool TowardsZero =
      Opcode == Instruction::SRem || Opcode == Instruction::SDiv;
  const bool Signed = TowardsZero || Opcode == Instruction::AShr;
  const auto *Constant = dyn_cast<ConstantInt>(I.getOperand(1));
  if (!Constant)
    return Shifts ? std::nullopt : byVariable(I, Signed, Remainder);
  const APInt &Operand = Constant->getValue();
  if (!Operand.isStrictlyPositive() ||
      Operand.getActiveBits() > (Shifts ? 6U : 62U))
    return std::nullopt;
  const Integer Divisor(Shifts
                            ? APInt::getOneBitSet(130, Operand.getZExtValue())
                            : Operand.zext(130));
  return byConstant(I, exact(I.getOperand(0), Signed, I.getParent()), Divisor,
                    Remainder, TowardsZero);
}

Polynomial Evaluator::recombine(Polynomial Address) const {
  // Later quotients may divide earlier ones, so go on until nothing changes.
  for (bool Changed = true; std::exchange(Changed, false);)
    for (const Division &Pair : make_second_range(Divisions)) {
      if (!Pair.Quotient || !Pair.Remainder)
        continue;
      const Polynomial Scale = Address.coefficient(*Pair.Remainder);
      if (Scale.isZero() ||
          Address.coefficient(*Pair.Quotient) != Scale * Pair.Divisor)
        continue;
      Address = Address.substitute(*Pair.Quotient, 0)
                    .substitute(*Pair.Remainder, Pair.Dividend);
      Changed = true;
    }
  return Address;
}

} // namespace pemap
