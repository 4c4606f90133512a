// Follows every program, to tell Go the types of a kernel's parameters: the linker name of
// probe_<of_<decltype(&kernel)>::type_> holds one integer a parameter,
//
//     16 * size + 8 * is_pointer + class      (class: 0 other, 1 signed, 2 unsigned, 3 float, 4 bool)
//
// where a pointer has the size and class of what it points to. Sizes alone could not tell a
// double from a long, or a float* from a double*. The odd names keep clear of the program's macros.
namespace halogo_signature {

template <class T_> struct number_ { static constexpr long long code_ = 0; };
template <class T_> struct number_<const T_> : number_<T_> {};
template <class T_> struct number_<volatile T_> : number_<T_> {};
template <class T_> struct number_<const volatile T_> : number_<T_> {};
#define HALOGO_NUMBER(type_, kind_) \
  template <> struct number_<type_> { static constexpr long long code_ = 16 * sizeof(type_) + kind_; };
HALOGO_NUMBER(char, 1) HALOGO_NUMBER(signed char, 1) HALOGO_NUMBER(short, 1) HALOGO_NUMBER(int, 1)
HALOGO_NUMBER(long, 1) HALOGO_NUMBER(long long, 1)
HALOGO_NUMBER(unsigned char, 2) HALOGO_NUMBER(unsigned short, 2) HALOGO_NUMBER(unsigned, 2)
HALOGO_NUMBER(unsigned long, 2) HALOGO_NUMBER(unsigned long long, 2)
HALOGO_NUMBER(float, 3) HALOGO_NUMBER(double, 3) HALOGO_NUMBER(bool, 4)
#undef HALOGO_NUMBER

template <class T_> struct parameter_ {
  static constexpr long long code_ = number_<T_>::code_ ? number_<T_>::code_ : 16 * sizeof(T_) + __is_enum(T_);
};
template <class T_, class = void> struct target_ { static constexpr long long code_ = 0; };  // void, or incomplete
template <class T_> struct target_<T_, decltype(void(sizeof(T_[1])))> {
  static constexpr long long code_ = number_<T_>::code_ ? number_<T_>::code_ : 16 * sizeof(T_);
};
template <class T_> struct parameter_<T_*> { static constexpr long long code_ = 8 + target_<T_>::code_; };
template <class T_> struct parameter_<T_* __restrict__> : parameter_<T_*> {};

template <long long...> struct codes_ {};
template <class F_> struct of_;
template <class... A_> struct of_<void (*)(A_...)> { using type_ = codes_<parameter_<A_>::code_...>; };
template <class C_> __global__ void probe_() {}

// The members of structs are read from the debugging information of a variable of the type types_<...>::type_.
// Each parameter, or its target, is an array's element there, or NVRTC would drop its definition.
template <class T_, class = void> struct array_ { using type_ = void*; };
template <class T_> struct array_<T_, decltype(void(sizeof(T_[1])))> { using type_ = T_ (*)[1]; };
template <class T_> struct described_ : array_<T_> {};
template <class T_> struct described_<T_*> : array_<T_> {};
template <class T_> struct described_<T_* __restrict__> : array_<T_> {};
template <class F_> struct types_;
template <class... A_> struct types_<void (*)(A_...)> { using type_ = void (*)(typename described_<A_>::type_...); };

}  // namespace halogo_signature
