// Indivisible updates of 8- to 64-bit numbers, in any memory. Each returns the value before it.
#pragma once

namespace hicupy {

#define HICUPY_OPERATOR(Name, result) \
    struct Name { template <class A, class B> HICUPY_HELPER auto of(A a, B b) { return (void)a, result; } }

HICUPY_OPERATOR(Store, b);
HICUPY_OPERATOR(Add, a + b);
HICUPY_OPERATOR(Subtract, a - b);
HICUPY_OPERATOR(Multiply, a * b);
HICUPY_OPERATOR(Divide, a / b);
HICUPY_OPERATOR(Remainder, a % b);
HICUPY_OPERATOR(ShiftLeft, a << b);
HICUPY_OPERATOR(ShiftRight, a >> b);
HICUPY_OPERATOR(And, a & b);
HICUPY_OPERATOR(Or, a | b);
HICUPY_OPERATOR(Xor, a ^ b);
HICUPY_OPERATOR(Min, b < a ? (A)b : a);
HICUPY_OPERATOR(Max, b > a ? (A)b : a);
HICUPY_OPERATOR(Less, a < b);
HICUPY_OPERATOR(AtMost, a <= b);
HICUPY_OPERATOR(Greater, a > b);
HICUPY_OPERATOR(AtLeast, a >= b);
HICUPY_OPERATOR(Equal, a == b);
HICUPY_OPERATOR(Unequal, a != b);

template <class A, class B> constexpr bool is_same = false;
template <class A> constexpr bool is_same<A, A> = true;
template <class A, class... B> constexpr bool is_one_of = (is_same<A, B> || ...);
template <class T> constexpr bool is_real = is_one_of<T, float, double>;

template <class T, class Change> HICUPY_HELPER T change_alone(T *place, Change change)
{
    const T old = *place;
    *place = change(old);
    return old;
}

#ifdef __CUDA_ARCH__

// The integers that the hardware's atomics take, by size.
template <int bytes> struct Words { typedef unsigned plain; typedef int with_sign; };
template <> struct Words<8> { typedef unsigned long long plain; typedef long long with_sign; };

// Compare and swap, on the whole aligned word if the number is narrower.
template <class T, class Change> HICUPY_HELPER T change_atomically(T *place, Change change)
{
    typedef typename Words<sizeof(T)>::plain Word;
    if (__isLocal(place)) return change_alone(place, change);
    const unsigned skipped = sizeof(T) < sizeof(Word) ? (size_t)place % sizeof(Word) : 0;
    const Word mask = ~(Word)0 >> 8 * (sizeof(Word) - sizeof(T)) << 8 * skipped;
    Word *const word = (Word *)((char *)place - skipped);
    for (Word seen = *(volatile Word *)word;;) {
        Word bits = seen >> 8 * skipped;
        T old;
        memcpy(&old, &bits, sizeof old);
        const T changed = change(old);
        memcpy(&bits, &changed, sizeof changed);
        const Word wanted = (seen & ~mask) | (bits << 8 * skipped & mask), expected = seen;
        if (wanted == seen || (seen = atomicCAS(word, expected, wanted)) == expected) return old;
    }
}

template <class Op, class T, class E> constexpr bool is_native =
    sizeof(T) >= 4 && (is_real<T>                ? is_one_of<Op, Add, Subtract>
                       : is_one_of<Op, Min, Max> ? is_same<T, E>
                                                 : !is_real<E> && is_one_of<Op, Store, Add, Subtract, And, Or, Xor>);

template <class Op, class T> HICUPY_HELPER T native(T *place, T operand)
{
    typedef typename Words<sizeof(T)>::plain Word;
    typedef typename Words<sizeof(T)>::with_sign Signed;
    Word *const word = (Word *)place;
    if constexpr (is_real<T>) return atomicAdd(place, is_same<Op, Add> ? operand : -operand);
    else if constexpr (is_same<Op, Store>) return atomicExch(word, (Word)operand);
    else if constexpr (is_same<Op, Add>) return atomicAdd(word, (Word)operand);
    else if constexpr (is_same<Op, Subtract>) return atomicAdd(word, -(Word)operand);
    else if constexpr (is_same<Op, And>) return atomicAnd(word, (Word)operand);
    else if constexpr (is_same<Op, Or>) return atomicOr(word, (Word)operand);
    else if constexpr (is_same<Op, Xor>) return atomicXor(word, (Word)operand);
    else if constexpr ((T)-1 > (T)0) return is_same<Op, Min> ? atomicMin(word, (Word)operand) : atomicMax(word, (Word)operand);
    else return is_same<Op, Min> ? atomicMin((Signed *)place, (Signed)operand) : atomicMax((Signed *)place, (Signed)operand);
}

#else

// One thread runs at a time.
template <class T, class Change> HICUPY_HELPER T change_atomically(T *place, Change change) { return change_alone(place, change); }

#endif

// x = x Op operand
template <class Op, class T, class E> HICUPY_HELPER T atomic(volatile T *location, E operand)
{
    T *const place = (T *)location;
    const auto change = [=](T old) { return (T)Op::of(old, operand); };
#ifdef __CUDA_ARCH__
    // The hardware's atomics fault on a thread's own variables.
    if constexpr (is_native<Op, T, E>) return __isLocal(place) ? change_alone(place, change) : native<Op>(place, (T)operand);
    else
#endif
        return change_atomically(place, change);
}

// if (x Test bound) x = x Op operand
template <class Test, class Op, class T, class B, class E> HICUPY_HELPER T atomic_if(volatile T *location, B bound, E operand)
{
    return change_atomically((T *)location, [=](T old) { return Test::of(old, bound) ? (T)Op::of(old, operand) : old; });
}

}  // namespace hicupy
