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

  // A periodic neighbour, such as (i + 1) % n, wraps at most once.
  if (Remainder && NonNegative && Always(Divisor.Value * 2 - 1 - Dividend)) {
    unite(Dividends.front().Needs, *Needs);
    Pieces Wrapped = Dividends;
    Wrapped.front().Value = Dividend - Divisor.Value;
    const Set Wraps = Table.nonNegative(Wrapped.front().Value);
    return choice({Wraps, Wraps.complement(), true}, Wrapped, Dividends,
                  I.getParent());
  }

  const SymbolId Id = symbolFor(&I, QuotientRole + 1, {Symbol::Unknown});
  Piece Result = fixed(Polynomial::symbol(Id), Signed, !Signed);
  Result.Exact = false;
  Result.Needs = *Needs;
  if (Remainder) {
    Result.When = Table.between(NonNegative ? 0 : 1 - Divisor.Value,
                                Result.Value, Divisor.Value - 1);
  } else {
    const std::optional<Range> Bounds =
        IsPlain && NonNegative
            ? Table.bounds(Dividend, {},
                           Points.intersect(Dividends.front().When))
            : std::nullopt;
    if (!Bounds)
      return std::nullopt;
    Result.When = Table.between(0, Result.Value,
                                Polynomial::symbol(Table.computed(
                                    "pemap::floorDiv(" + Bounds->High.str() +
                                    ", " + Divisor.Value.str() + ")")));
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

std::optional<Pieces> Evaluator::division(const Instruction &I) {
  const unsigned Opcode = I.getOpcode();
  if (Opcode == Instruction::And)
    return masked(I);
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
