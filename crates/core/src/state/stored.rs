//! Putting and removing small named records. `self.model.stored` reads and lists them.

use super::{Core, check_length, shortened};
use crate::model::ObjectId;
use crate::model::object::Object;
use crate::model::stored::{Kind, Stored};
use crate::{Error, ErrorKind};

/// The largest value of a record.
const MAX_VALUE_BYTES: usize = 256 << 10;

impl Core {
    /// Creates or replaces a record, and returns whether it is new. An equal one is not logged again.
    pub fn put_stored(&mut self, kind: Kind, namespace: ObjectId, name: &str, value: Vec<u8>) -> Result<bool, Error> {
        check_length("name", name)?;
        if value.len() > MAX_VALUE_BYTES {
            let text = format!("the settings of '{}' are larger than {MAX_VALUE_BYTES} bytes", shortened(name));
            return Err(ErrorKind::Limit.because(text));
        }
        let stored = Stored { kind, namespace, name: name.into(), value: value.into() };
        let Some(id) = self.model.stored.id(kind, namespace, name) else {
            return self.create(Object::Stored(stored)).map(|_| true);
        };
        if self.model.stored.by_id(id) != Some(&stored) {
            self.define(id, Object::Stored(stored));
        }
        Ok(false)
    }

    /// Removes a record, and returns whether there was one.
    pub fn remove_stored(&mut self, kind: Kind, namespace: ObjectId, name: &str) -> bool {
        self.model.stored.id(kind, namespace, name).map(|id| self.drop_object(id)).is_some()
    }
}
