//! Declaring a library's symbols and error codes.

/// Exports functions under one or more C names each: `allocate as cuMemAlloc_v2, ...`.
///
/// UCX hooks allocation calls by overwriting their first bytes, and silently skips the hook if it cannot relocate the
/// instructions there. So every symbol begins with instructions that it can relocate.
#[macro_export]
macro_rules! export {
    ($($function:path as $($name:ident)+),+ $(,)?) => {
        $($(const _: () = {
            #[unsafe(export_name = stringify!($name))]
            #[unsafe(naked)]
            unsafe extern "C" fn trampoline() {
                #[cfg(target_arch = "x86_64")]
                ::std::arch::naked_asm!(".rept 4", "mov eax, 0", ".endr", "jmp {}", sym $function);
                #[cfg(target_arch = "aarch64")]
                ::std::arch::naked_asm!(".rept 8", "nop", ".endr", "b {}", sym $function);
            }
        };)+)+
    };
}

/// Exports names that do nothing but return `refuse(name)`. A program must find every symbol that
/// it imports, including those that it never calls.
#[macro_export]
macro_rules! unsupported {
    ($refuse:path => $result:ty: $($name:ident)+) => {
        $(const _: () = {
            extern "C" fn refused() -> $result {
                $refuse(stringify!($name))
            }
            $crate::export!(refused as $name);
        };)+
    };
}

/// Defines `Code`, a vendor's error code with one constant for each line, and `Status`, the result
/// of a call. The first line names the code for a null pointer.
#[macro_export]
macro_rules! codes {
    (null: $null:ident; $($name:ident = $number:literal, $message:literal;)+) => {
        /// Why a call failed.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        #[repr(transparent)]
        pub struct Code(::std::num::NonZeroI32);

        /// The result of a call.
        pub type Status<T = ()> = ::std::result::Result<T, Code>;

        impl Code {
            $(pub const $name: Self = Self(::std::num::NonZeroI32::new($number).unwrap());)+

            /// The vendor's words for the code, if it is one of these.
            pub fn message(self) -> Option<&'static ::std::ffi::CStr> {
                match self {
                    $(Self::$name => Some(const { $crate::c_str!($message) }),)+
                    _ => None,
                }
            }
        }

        impl From<$crate::ffi::Null> for Code {
            fn from(_: $crate::ffi::Null) -> Self {
                Self::$null
            }
        }
    };
}

/// Joins literals into a C string.
#[macro_export]
macro_rules! c_str {
    ($($part:expr),+) => {
        match ::std::ffi::CStr::from_bytes_with_nul(concat!($($part,)+ "\0").as_bytes()) {
            Ok(text) => text,
            Err(_) => panic!("a C string cannot hold a NUL"),
        }
    };
}
