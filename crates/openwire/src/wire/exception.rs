//! Exceptions, which travel as a class name and a message. The name is only ever text here.

use std::fmt;

use bytes::BufMut;

use super::data::length;
use super::error::Result;
use super::field::{Field, Text};
use super::reader::Reader;
use super::writer::Writer;

/// A Java exception. Its stack trace is skipped when read, and written empty.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Exception {
    /// The class that the Java client constructs, such as `javax.jms.JMSException`.
    pub class: Text,
    /// What went wrong.
    pub message: Option<Text>,
    /// What led to it. It travels only where stack traces are on.
    pub cause: Option<Box<Exception>>,
}

impl Exception {
    fn read(reader: &mut Reader) -> Result<Self> {
        let mut exception = Self { class: Field::read(reader)?, message: Field::read(reader)?, cause: None };
        if reader.encoding.stack_traces {
            for _ in 0..length(reader.input.i16()?.into())? {
                for _class_method_and_file in 0..3 {
                    Option::<Text>::read(reader)?;
                }
                let _line = reader.input.i32()?;
            }
            exception.cause = reader.descend(Option::<Self>::read)?.map(Box::new);
        }
        Ok(exception)
    }

    fn write(writer: &mut Writer, exception: &Self) -> Result<()> {
        exception.class.write(writer)?;
        exception.message.write(writer)?;
        if writer.encoding.stack_traces {
            writer.out.put_i16(0);
            writer.optional(exception.cause.as_deref(), Self::write)?;
        }
        Ok(())
    }
}

impl Field for Option<Exception> {
    fn read(reader: &mut Reader) -> Result<Self> {
        reader.optional(Exception::read)
    }

    fn write(&self, writer: &mut Writer) -> Result<()> {
        writer.optional(self.as_ref(), Exception::write)
    }
}

/// As Java's `Throwable.toString`.
impl fmt::Display for Exception {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.class)?;
        self.message.iter().try_for_each(|message| write!(f, ": {message}"))
    }
}
