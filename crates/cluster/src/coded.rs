//! The encoding of values on disk and between nodes. `docs/cluster-format.md` has the layouts.

use std::collections::{BTreeMap, BTreeSet};

use bytes::Bytes;
use junctionmq_log::Batch;
use junctionmq_message::codec::{Malformed, Put, Reader};
use openraft::EntryPayload;

use crate::Members;
use crate::types::{Entry, LeaderId, LogId, Membership, NodeId, Point, Records, StoredMembership, Vote};

/// A value with an explicit encoding.
pub trait Coded: Sized {
    fn put(&self, out: &mut Vec<u8>);
    fn take(input: &mut Input<'_>) -> Result<Self, Malformed>;
}

/// Bytes that are being decoded. Batches keep slices of them.
pub struct Input<'a> {
    whole: &'a Bytes,
    pub rest: Reader<'a>,
}

pub fn decode<T: Coded>(whole: &Bytes) -> Result<T, Malformed> {
    T::take(&mut Input { whole, rest: Reader(whole) })
}

impl Input<'_> {
    pub fn next<T: Coded>(&mut self) -> Result<T, Malformed> {
        T::take(self)
    }
}

/// Encodes a struct as these of its fields, in this order.
macro_rules! coded {
    ($name:ty { $($field:ident),* }) => {
        impl $crate::coded::Coded for $name {
            fn put(&self, out: &mut Vec<u8>) {
                $(self.$field.put(out);)*
            }

            fn take(input: &mut $crate::coded::Input<'_>) -> Result<Self, junctionmq_message::codec::Malformed> {
                Ok(Self { $($field: input.next()?),* })
            }
        }
    };
}

/// Encodes an enum as the byte of its variant, and then that variant's fields.
macro_rules! coded_variants {
    ($name:ty { $($byte:literal => $variant:ident $(($($field:ident),*))?),* $(,)? }) => {
        impl $crate::coded::Coded for $name {
            fn put(&self, out: &mut Vec<u8>) {
                match self {
                    $(Self::$variant $(($($field),*))? => {
                        out.push($byte);
                        $($($field.put(out);)*)?
                    })*
                }
            }

            fn take(input: &mut $crate::coded::Input<'_>) -> Result<Self, junctionmq_message::codec::Malformed> {
                match input.rest.byte()? {
                    $($byte => {
                        $($(let $field = input.next()?;)*)?
                        Ok(Self::$variant $(($($field),*))?)
                    })*
                    _ => Err(junctionmq_message::codec::Malformed("unknown variant")),
                }
            }
        }
    };
}

pub(crate) use {coded, coded_variants};

coded!(LeaderId { term, node_id });
coded!(LogId { leader_id, index });
coded!(Vote { leader_id, committed });
coded!(Entry { log_id, payload });
coded!(Point { id, membership, address });
coded_variants!(EntryPayload<Records, NodeId, String> {
    1 => Normal(records),
    2 => Blank,
    3 => Membership(membership),
});

impl Coded for u64 {
    fn put(&self, out: &mut Vec<u8>) {
        out.put_uint(*self);
    }

    fn take(input: &mut Input<'_>) -> Result<Self, Malformed> {
        input.rest.uint()
    }
}

impl Coded for u16 {
    fn put(&self, out: &mut Vec<u8>) {
        out.put_uint(*self);
    }

    fn take(input: &mut Input<'_>) -> Result<Self, Malformed> {
        input.rest.uint()
    }
}

impl Coded for bool {
    fn put(&self, out: &mut Vec<u8>) {
        out.push((*self).into());
    }

    fn take(input: &mut Input<'_>) -> Result<Self, Malformed> {
        input.rest.flag()
    }
}

impl Coded for String {
    fn put(&self, out: &mut Vec<u8>) {
        out.put_blob(self);
    }

    fn take(input: &mut Input<'_>) -> Result<Self, Malformed> {
        input.rest.text().map(String::from)
    }
}

impl Coded for Bytes {
    fn put(&self, out: &mut Vec<u8>) {
        out.put_blob(self);
    }

    fn take(input: &mut Input<'_>) -> Result<Self, Malformed> {
        Ok(input.whole.slice_ref(input.rest.blob()?))
    }
}

impl<T: Coded> Coded for Option<T> {
    fn put(&self, out: &mut Vec<u8>) {
        out.put_option(self.as_ref(), |out, item| item.put(out));
    }

    fn take(input: &mut Input<'_>) -> Result<Self, Malformed> {
        input.rest.flag()?.then(|| input.next()).transpose()
    }
}

impl<T: Coded> Coded for Vec<T> {
    fn put(&self, out: &mut Vec<u8>) {
        out.put_list(self, |out, item| item.put(out));
    }

    fn take(input: &mut Input<'_>) -> Result<Self, Malformed> {
        (0..input.rest.uint::<u32>()?).map(|_| input.next()).collect()
    }
}

impl<A: Coded, B: Coded> Coded for (A, B) {
    fn put(&self, out: &mut Vec<u8>) {
        self.0.put(out);
        self.1.put(out);
    }

    fn take(input: &mut Input<'_>) -> Result<Self, Malformed> {
        Ok((input.next()?, input.next()?))
    }
}

impl Coded for Members {
    fn put(&self, out: &mut Vec<u8>) {
        Vec::from_iter(self.0.clone()).put(out);
    }

    fn take(input: &mut Input<'_>) -> Result<Self, Malformed> {
        Ok(Self(input.next::<Vec<(u16, String)>>()?.into_iter().collect()))
    }
}

impl Coded for Membership {
    fn put(&self, out: &mut Vec<u8>) {
        out.put_list(self.get_joint_config(), |out, voters| Vec::from_iter(voters.iter().copied()).put(out));
        Vec::from_iter(self.nodes().map(|(id, address)| (*id, address.clone()))).put(out);
    }

    fn take(input: &mut Input<'_>) -> Result<Self, Malformed> {
        let voters = input.next::<Vec<Vec<NodeId>>>()?.into_iter().map(BTreeSet::from_iter).collect();
        let nodes = BTreeMap::from_iter(input.next::<Vec<(NodeId, String)>>()?);
        Self::new(voters, nodes).map_err(|_| Malformed("a voter has no address"))
    }
}

impl Coded for StoredMembership {
    fn put(&self, out: &mut Vec<u8>) {
        self.log_id().map(|id| (id, self.membership().clone())).put(out);
    }

    fn take(input: &mut Input<'_>) -> Result<Self, Malformed> {
        let stored = input.next::<Option<(LogId, Membership)>>()?;
        Ok(stored.map_or_else(Self::default, |(id, membership)| Self::new(Some(id), membership)))
    }
}

impl Coded for Records {
    fn put(&self, out: &mut Vec<u8>) {
        let start = out.len() + size_of::<u32>();
        out.resize(start, 0);
        self.0.encode(out);
        let len = u32::try_from(out.len() - start).expect("back-pressure bounds a batch");
        out[start - size_of::<u32>()..start].copy_from_slice(&len.to_le_bytes());
    }

    fn take(input: &mut Input<'_>) -> Result<Self, Malformed> {
        let len = u32::from_le_bytes(input.rest.array()?);
        let bytes = input.whole.slice_ref(input.rest.take(len as usize)?);
        Batch::decode(bytes).map(Self).ok_or(Malformed("a batch is malformed"))
    }
}
