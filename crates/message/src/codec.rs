//! The primitives of JunctionMQ's stored formats: LEB128 integers, and byte strings that follow their length.

/// Stored bytes that do not hold what was expected.
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
#[error("stored data is malformed: {0}")]
pub struct Malformed(pub &'static str);

/// Appends primitives to a buffer.
pub trait Put {
    /// Appends an unsigned integer in 1 to 10 bytes.
    fn put_uint(&mut self, value: impl Into<u64>);
    /// Appends a number of items or bytes.
    fn put_count(&mut self, count: usize);
    /// Appends a length and that many bytes.
    fn put_blob(&mut self, bytes: impl AsRef<[u8]>);
    /// Appends a count and each item.
    fn put_list<T>(&mut self, items: &[T], put: impl FnMut(&mut Self, &T));
    /// Appends 0, or 1 and the item.
    fn put_option<T>(&mut self, item: Option<T>, put: impl FnOnce(&mut Self, T));
}

impl Put for Vec<u8> {
    #[inline]
    fn put_uint(&mut self, value: impl Into<u64>) {
        let mut value = value.into();
        while value >= 0x80 {
            self.push(value as u8 | 0x80);
            value >>= 7;
        }
        self.push(value as u8);
    }

    #[inline]
    fn put_count(&mut self, count: usize) {
        self.put_uint(count as u64);
    }

    #[inline]
    fn put_blob(&mut self, bytes: impl AsRef<[u8]>) {
        self.put_count(bytes.as_ref().len());
        self.extend_from_slice(bytes.as_ref());
    }

    fn put_list<T>(&mut self, items: &[T], mut put: impl FnMut(&mut Self, &T)) {
        self.put_count(items.len());
        items.iter().for_each(|item| put(self, item));
    }

    fn put_option<T>(&mut self, item: Option<T>, put: impl FnOnce(&mut Self, T)) {
        self.push(item.is_some().into());
        if let Some(item) = item {
            put(self, item);
        }
    }
}

/// Reads what [`Put`] wrote. The field is what remains.
#[derive(Debug, Clone, Copy)]
pub struct Reader<'a>(pub &'a [u8]);

impl<'a> Reader<'a> {
    /// Takes `len` raw bytes.
    #[inline]
    pub fn take(&mut self, len: usize) -> Result<&'a [u8], Malformed> {
        self.0.split_off(..len).ok_or(Malformed("it ends early"))
    }

    /// Takes `N` raw bytes.
    pub fn array<const N: usize>(&mut self) -> Result<[u8; N], Malformed> {
        Ok(self.take(N)?.try_into().expect("N bytes were taken"))
    }

    /// Reads one byte.
    #[inline]
    pub fn byte(&mut self) -> Result<u8, Malformed> {
        Ok(self.take(1)?[0])
    }

    /// Reads one byte as a truth value.
    pub fn flag(&mut self) -> Result<bool, Malformed> {
        Ok(self.byte()? != 0)
    }

    /// Reads an unsigned integer that must fit `T`.
    #[inline]
    pub fn uint<T: TryFrom<u64>>(&mut self) -> Result<T, Malformed> {
        let mut value = 0;
        for shift in (0..64).step_by(7) {
            let byte = self.byte()?;
            value |= u64::from(byte & 0x7f) << shift;
            if byte < 0x80 {
                return T::try_from(value).map_err(|_| Malformed("an integer is out of range"));
            }
        }
        Err(Malformed("an integer is too long"))
    }

    /// Reads a byte string.
    #[inline]
    pub fn blob(&mut self) -> Result<&'a [u8], Malformed> {
        let len = self.uint()?;
        self.take(len)
    }

    /// Reads a byte string that holds UTF-8.
    #[inline]
    pub fn text(&mut self) -> Result<&'a str, Malformed> {
        str::from_utf8(self.blob()?).map_err(|_| Malformed("text is not UTF-8"))
    }

    /// Reads a count and that many items.
    pub fn list<T>(&mut self, mut item: impl FnMut(&mut Self) -> Result<T, Malformed>) -> Result<Vec<T>, Malformed> {
        (0..self.uint::<usize>()?).map(|_| item(self)).collect()
    }

    /// Reads an item that may be absent.
    pub fn option<T>(&mut self, item: impl FnOnce(&mut Self) -> Result<T, Malformed>) -> Result<Option<T>, Malformed> {
        self.flag()?.then(|| item(self)).transpose()
    }
}
