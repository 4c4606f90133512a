// Follows every program, to tell Go the types of a kernel's parameters: the linker name of
// probe<of<decltype(&kernel)>::type> holds one integer a parameter,
//
//     16 * size + 8 * is_pointer + class      (class: 0 other, 1 signed, 2 unsigned, 3 float, 4 bool)
//
// where a pointer has the size and class of the number it points to. Sizes alone could not tell a
// double from a long, or a float* from a double*.
namespace halogo_signature {

template <class T_> struct number { static constexpr int code = 0; };
template <class T_> struct number<const T_> : number<T_> {};
template <class T_> struct number<volatile T_> : number<T_> {};
template <class T_> struct number<const volatile T_> : number<T_> {};
#define HALOGO_NUMBER(type, kind) \
  template <> struct number<type> { static constexpr int code = 16 * sizeof(type) + kind; };
HALOGO_NUMBER(char, 1) HALOGO_NUMBER(signed char, 1) HALOGO_NUMBER(short, 1) HALOGO_NUMBER(int, 1)
HALOGO_NUMBER(long, 1) HALOGO_NUMBER(long long, 1)
HALOGO_NUMBER(unsigned char, 2) HALOGO_NUMBER(unsigned short, 2) HALOGO_NUMBER(unsigned, 2)
HALOGO_NUMBER(unsigned long, 2) HALOGO_NUMBER(unsigned long long, 2)
HALOGO_NUMBER(float, 3) HALOGO_NUMBER(double, 3) HALOGO_NUMBER(bool, 4)
#undef HALOGO_NUMBER

template <class T_> struct parameter {
  static constexpr int code = number<T_>::code ? number<T_>::code : 16 * sizeof(T_) + __is_enum(T_);
};
template <class T_> struct parameter<T_*> { static constexpr int code = 8 + number<T_>::code; };
template <class T_> struct parameter<T_* __restrict__> : parameter<T_*> {};

template <int...> struct codes {};
template <class F_> struct of;
template <class... A_> struct of<void (*)(A_...)> { using type = codes<parameter<A_>::code...>; };
template <class C_> __global__ void probe() {}

}  // namespace halogo_signature
