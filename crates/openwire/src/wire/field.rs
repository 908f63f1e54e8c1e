//! How each kind of field travels, and the macros that turn one list of fields into a type, its reader and its writer.

use std::sync::Arc;

use bytes::BufMut;

use super::data::{length, put_long_run, put_short_run};
use super::error::{Result, WireError, within};
use super::ids::Identifier;
use super::reader::Reader;
use super::text;
use super::writer::Writer;

/// A string field. It is shared, because ids are copied out of the marshal cache for every message.
pub type Text = Arc<str>;

pub(super) trait Field: Sized {
    fn read(reader: &mut Reader) -> Result<Self>;
    fn write(&self, writer: &mut Writer) -> Result<()>;
}

/// A type that travels behind a type code.
pub(super) trait Structure: Sized {
    fn accepts(code: u8) -> bool;
    fn code(&self) -> u8;
    fn read_fields(code: u8, reader: &mut Reader) -> Result<Self>;
    fn write_fields(&self, writer: &mut Writer) -> Result<()>;
}

/// A structure that may go through the marshal cache.
pub(super) trait Cacheable: Structure {
    fn to_identifier(&self) -> Identifier;
    fn from_identifier(identifier: Identifier) -> Result<Self>;
}

/// What precedes a nested structure's own fields.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Layout {
    /// Nothing.
    Value,
    /// A command id and the response flag.
    Command,
    /// The same, behind a flag that tight encoding reserves for a pre-marshalled form.
    Message,
}

impl Layout {
    pub fn of(code: u8) -> Self {
        match code {
            23..=29 => Self::Message,
            2..=34 | 65 | 90 => Self::Command,
            _ => Self::Value,
        }
    }
}

macro_rules! fixed_width_fields {
    ($($number:ident),*) => {$(
        impl Field for $number {
            fn read(reader: &mut Reader) -> Result<Self> {
                reader.input.$number()
            }

            fn write(&self, writer: &mut Writer) -> Result<()> {
                writer.out.extend_from_slice(&self.to_be_bytes());
                Ok(())
            }
        }
    )*};
}

fixed_width_fields!(u8, i8, i32);

impl Field for bool {
    fn read(reader: &mut Reader) -> Result<Self> {
        reader.flag()
    }

    fn write(&self, writer: &mut Writer) -> Result<()> {
        writer.flag(*self);
        Ok(())
    }
}

impl Field for i64 {
    fn read(reader: &mut Reader) -> Result<Self> {
        let width = if reader.encoding.tight { (reader.flag()?, reader.flag()?) } else { (true, true) };
        match width {
            (false, false) => Ok(0),
            (false, true) => reader.input.u16().map(Self::from),
            (true, false) => reader.input.u32().map(Self::from),
            (true, true) => reader.input.i64(),
        }
    }

    fn write(&self, writer: &mut Writer) -> Result<()> {
        let mut width = 8;
        if writer.encoding.tight {
            width = match *self {
                0 => 0,
                1..=0xFFFF => 2,
                0x1_0000..=0xFFFF_FFFF => 4,
                _ => 8,
            };
            writer.flag(width >= 4);
            writer.flag(width == 2 || width == 8);
        }
        writer.out.extend_from_slice(&self.to_be_bytes()[8 - width..]);
        Ok(())
    }
}

impl Field for Option<Text> {
    fn read(reader: &mut Reader) -> Result<Self> {
        reader.optional(|reader| {
            if reader.encoding.tight {
                // The all-ASCII flag is only a hint.
                reader.flag()?;
            }
            Ok(reader.input.text()?.into())
        })
    }

    fn write(&self, writer: &mut Writer) -> Result<()> {
        writer.optional(self.as_deref(), write_text)
    }
}

/// A string that no client leaves out, such as the name in an id. Null reads as empty.
impl Field for Text {
    fn read(reader: &mut Reader) -> Result<Self> {
        Option::<Self>::read(reader).map(Option::unwrap_or_default)
    }

    fn write(&self, writer: &mut Writer) -> Result<()> {
        writer.optional(Some(&**self), write_text)
    }
}

fn write_text(writer: &mut Writer, value: &str) -> Result<()> {
    let bytes = text::encode(value);
    if writer.encoding.tight {
        // The Java client reads the length of an all-ASCII string as signed.
        writer.flag(bytes.is_ascii() && bytes.len() < i16::MAX as usize);
    }
    put_short_run(writer.out, &bytes)
}

impl Field for Option<Vec<u8>> {
    fn read(reader: &mut Reader) -> Result<Self> {
        reader.optional(|reader| Ok(reader.input.long_run()?.to_vec()))
    }

    fn write(&self, writer: &mut Writer) -> Result<()> {
        writer.optional(self.as_deref(), |writer, bytes| put_long_run(writer.out, bytes))
    }
}

/// A byte array in an id. The marshal cache keeps it, so it may be no longer than a string.
impl Field for Arc<[u8]> {
    fn read(reader: &mut Reader) -> Result<Self> {
        let bytes = reader.optional(|reader| reader.input.long_run())?.unwrap_or_default();
        within("the size in bytes of an id", bytes.len(), u16::MAX.into())?;
        Ok(bytes.into())
    }

    fn write(&self, writer: &mut Writer) -> Result<()> {
        writer.optional(Some(&**self), |writer, bytes| put_long_run(writer.out, bytes))
    }
}

impl<T: Structure> Field for Option<T> {
    fn read(reader: &mut Reader) -> Result<Self> {
        reader.nested()
    }

    fn write(&self, writer: &mut Writer) -> Result<()> {
        writer.nested(self.as_ref())
    }
}

/// An object array. Null elements are left out.
impl<T: Structure> Field for Option<Vec<T>> {
    fn read(reader: &mut Reader) -> Result<Self> {
        reader.optional(|reader| {
            let count = length(reader.input.i16()?.into())?;
            (0..count).filter_map(|_| reader.nested().transpose()).collect()
        })
    }

    fn write(&self, writer: &mut Writer) -> Result<()> {
        writer.optional(self.as_deref(), |writer, items| {
            writer.out.put_i16(within("the length of an array", items.len(), i16::MAX as usize)? as i16);
            items.iter().try_for_each(|item| writer.nested(Some(item)))
        })
    }
}

impl<T: Structure> Structure for Box<T> {
    fn accepts(code: u8) -> bool {
        T::accepts(code)
    }

    fn code(&self) -> u8 {
        T::code(self)
    }

    fn read_fields(code: u8, reader: &mut Reader) -> Result<Self> {
        T::read_fields(code, reader).map(Self::new)
    }

    fn write_fields(&self, writer: &mut Writer) -> Result<()> {
        T::write_fields(self, writer)
    }
}

pub(super) fn unexpected<T>(code: u8, expected: &'static str) -> Result<T> {
    Err(WireError::UnexpectedType { code, expected })
}

/// Defines structures from their fields in wire order.
///
/// `Name = 5` gives the type code. `Name(kind: Kind)` takes it from a `codes!` enum, for structures that share their
/// fields. After a field, `[cached]` sends it through the marshal cache, and `[if |encoding, this| ...]` leaves it out
/// unless the condition holds, where `this` has the fields that came before.
macro_rules! structures {
    ($(
        $(#[$meta:meta])*
        $name:ident $(= $code:literal)? $(($kind:ident: $kinds:ty))? {
            $($(#[$field_meta:meta])* $field:ident: $type:ty $([$($how:tt)+])?,)*
        }
    )*) => {$(
        $(#[$meta])*
        #[derive(Debug, Clone, Default, PartialEq, Eq)]
        pub struct $name {
            $(
                /// Which of the types that share these fields it is.
                pub $kind: $kinds,
            )?
            $(
                $(#[$field_meta])*
                #[doc = concat!("\n\nThe protocol's field `", stringify!($field), "`.")]
                pub $field: $type,
            )*
        }

        #[allow(unused_variables, unused_mut, reason = "some structures have no fields")]
        impl $crate::wire::field::Structure for $name {
            fn accepts(code: u8) -> bool {
                $(code == $code)? $(<$kinds>::from_code(code).is_some())?
            }

            fn code(&self) -> u8 {
                $($code)? $(self.$kind as u8)?
            }

            fn read_fields(code: u8, reader: &mut $crate::wire::reader::Reader) -> $crate::wire::error::Result<Self> {
                if !Self::accepts(code) {
                    return $crate::wire::field::unexpected(code, concat!("a ", stringify!($name)));
                }
                let mut this = Self::default();
                $(this.$kind = <$kinds>::from_code(code).unwrap_or_default();)?
                $(structures!(@read reader this $field $($($how)+)?);)*
                Ok(this)
            }

            fn write_fields(&self, writer: &mut $crate::wire::writer::Writer) -> $crate::wire::error::Result<()> {
                $(structures!(@write writer self $field $($($how)+)?);)*
                Ok(())
            }
        }
    )*};
    (@read $reader:ident $this:ident $field:ident) => { $this.$field = $crate::wire::field::Field::read($reader)? };
    (@read $reader:ident $this:ident $field:ident cached) => { $this.$field = $reader.cached()? };
    (@read $reader:ident $this:ident $field:ident if $condition:expr) => {
        if $condition(&$reader.encoding, &$this) {
            structures!(@read $reader $this $field);
        }
    };
    (@write $writer:ident $this:ident $field:ident) => { $crate::wire::field::Field::write(&$this.$field, $writer)? };
    (@write $writer:ident $this:ident $field:ident cached) => { $writer.cached($this.$field.as_ref())? };
    (@write $writer:ident $this:ident $field:ident if $condition:expr) => {
        if $condition(&$writer.encoding, $this) {
            structures!(@write $writer $this $field);
        }
    };
}

/// Defines a choice between structures, told apart by their type codes.
macro_rules! choice {
    ($(#[$meta:meta])* $name:ident, $expected:literal { $($variant:ident($type:ty),)* }) => {
        $(#[$meta])*
        #[derive(Debug, Clone, PartialEq, Eq)]
        pub enum $name {$(
            #[doc = concat!("A `", stringify!($type), "`.")]
            $variant($type),
        )*}

        $(impl From<$type> for $name {
            fn from(value: $type) -> Self {
                Self::$variant(value)
            }
        })*

        impl $crate::wire::field::Structure for $name {
            fn accepts(code: u8) -> bool {
                $(<$type>::accepts(code))||*
            }

            fn code(&self) -> u8 {
                match self { $(Self::$variant(value) => value.code(),)* }
            }

            fn read_fields(code: u8, reader: &mut $crate::wire::reader::Reader) -> $crate::wire::error::Result<Self> {
                // Choosing a function first keeps every variant's temporaries out of this recursive stack frame.
                let read: fn(u8, &mut $crate::wire::reader::Reader) -> $crate::wire::error::Result<Self> =
                    $(if <$type>::accepts(code) {
                        |code, reader| <$type>::read_fields(code, reader).map(Self::$variant)
                    } else)* {
                        |code, _| $crate::wire::field::unexpected(code, $expected)
                    };
                read(code, reader)
            }

            fn write_fields(&self, writer: &mut $crate::wire::writer::Writer) -> $crate::wire::error::Result<()> {
                match self { $(Self::$variant(value) => value.write_fields(writer),)* }
            }
        }
    };
}

/// Defines a set of one-byte codes. The first is the default.
macro_rules! codes {
    ($(
        $(#[$meta:meta])*
        $name:ident, $expected:literal {
            $(#[$first_meta:meta])* $first:ident = $first_code:literal,
            $($(#[$variant_meta:meta])* $variant:ident = $code:literal,)*
        }
    )*) => {$(
        $(#[$meta])*
        #[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash)]
        pub enum $name {
            $(#[$first_meta])* #[default] $first = $first_code,
            $($(#[$variant_meta])* $variant = $code,)*
        }

        impl $name {
            /// The value that has this code on the wire.
            pub fn from_code(code: u8) -> Option<Self> {
                match code {
                    $first_code => Some(Self::$first),
                    $($code => Some(Self::$variant),)*
                    _ => None,
                }
            }
        }

        impl $crate::wire::field::Field for $name {
            fn read(reader: &mut $crate::wire::reader::Reader) -> $crate::wire::error::Result<Self> {
                let code = reader.input.u8()?;
                Self::from_code(code).map_or_else(|| $crate::wire::field::unexpected(code, $expected), Ok)
            }

            fn write(&self, writer: &mut $crate::wire::writer::Writer) -> $crate::wire::error::Result<()> {
                writer.out.push(*self as u8);
                Ok(())
            }
        }
    )*};
}

pub(super) use {choice, codes, structures};
