//! The recovery of a damaged log. An input is a list of edits to a sound folder.
//!
//! Some edits are forged: they renew the checksum of the header that they change, so that its fields are read. With none
//! of those, recovery must also give back only what was written, and a salvaged log must open.

use std::collections::BTreeMap;
use std::io::IoSlice;
use std::sync::{Arc, LazyLock};

use junctionmq_log::{Address, Disk, Log, LogOptions, MemoryDisk, RecoverError, Span, salvage, verify};

use crate::Target;

const OPTIONS: LogOptions = LogOptions { segment_size_bytes: 1000, spare_segments: 0, entry_size_bytes: 200 };
/// An edit is its kind, a file, an offset of two bytes and a value of eight.
const EDIT_BYTES: usize = 12;
const KINDS: u8 = 8;
/// The sizes of what ends in its own checksum: a cover or a pack's slot, a file's header, and an entry's.
const STAMPED_BYTES: [usize; 3] = [24, 56, 64];

type Files = Vec<(String, Vec<u8>)>;

/// A pack, sealed segments with fragmented records, and a last segment that nothing covers.
struct Sample {
    files: Files,
    records: BTreeMap<Span, Vec<u8>>,
    /// Where the pack ends.
    checkpoint: Address,
}

static SAMPLE: LazyLock<Sample> = LazyLock::new(|| {
    let (disk, mut records) = (Arc::new(MemoryDisk::new()), BTreeMap::new());
    let mut commit = |log: &mut Log, lengths: &[usize]| {
        let bytes = |length: &usize| vec![*length as u8; *length];
        records.extend(lengths.iter().map(bytes).map(|bytes| (log.appender.push(&[&bytes]), bytes)));
        log.writer.commit(&log.appender.take_batch().unwrap()).unwrap();
        Vec::from_iter(records.keys().copied())
    };
    let (mut log, _) = open(&disk, 0).unwrap();
    let (packed, checkpoint) = (commit(&mut log, &[20, 450, 30]), log.writer.written());
    for lengths in [&[300, 1][..], &[7], &[250, 250]] {
        commit(&mut log, lengths);
    }
    log.segments.retain(log.segments.sealed()[0].range.clone(), &packed).unwrap();
    let (mut log, _) = open(&disk, checkpoint).unwrap();
    commit(&mut log, &[40, 2]);
    commit(&mut log, &[210]);

    let content = |name: String| {
        let file = disk.open(&name).unwrap();
        let mut bytes = vec![0; file.size().unwrap() as usize];
        file.read_at(&mut bytes, 0).unwrap();
        (name, bytes)
    };
    Sample { files: disk.list().unwrap().into_iter().map(content).collect(), records, checkpoint }
});

pub struct DamagedLog;

impl Target for DamagedLog {
    fn seeds(&self) -> Vec<Vec<u8>> {
        let (_, replayed) = open(&disk_of(&SAMPLE.files), SAMPLE.checkpoint).unwrap();
        assert_eq!(replayed.len(), 8, "the sample is sound");
        let places = (0..SAMPLE.files.len() as u8).flat_map(|file| [16_u16, 520, 1040].map(|offset| (file, offset)));
        let edit = |(file, offset): (u8, u16), kind| [&[kind, file][..], &offset.to_le_bytes(), &[1; 8]].concat();
        places.flat_map(|place| (0..KINDS).map(move |kind| edit(place, kind))).collect()
    }

    fn run(&self, input: &[u8]) {
        let (mut files, mut is_forged) = (SAMPLE.files.clone(), false);
        for edit in input.as_chunks().0 {
            is_forged |= apply(&mut files, edit);
        }
        let check = |span: &Span, bytes: &[u8]| {
            assert!(is_forged || SAMPLE.records.get(span).is_some_and(|written| written == bytes), "{span:?} is wrong");
        };
        let check_all = |(log, replayed): (Log, Vec<(Span, Vec<u8>)>)| {
            replayed.iter().for_each(|(span, bytes)| check(span, bytes));
            let spans = Vec::from_iter(SAMPLE.records.keys().copied());
            for (span, read) in spans.iter().zip(log.reader.read(&spans)) {
                read.inspect(|bytes| check(span, bytes)).ok();
            }
        };
        open(&disk_of(&files), SAMPLE.checkpoint).map(check_all).ok();
        Log::resume(disk_of(&files), &OPTIONS, SAMPLE.checkpoint).map(|log| check_all((log, Vec::new()))).ok();

        let disk = disk_of(&files);
        if verify(&*disk, SAMPLE.checkpoint).is_ok() && salvage(&*disk, SAMPLE.checkpoint).is_ok() {
            match open(&disk, SAMPLE.checkpoint) {
                Ok(opened) => check_all(opened),
                Err(error) => assert!(is_forged, "a salvaged log does not open: {error}"),
            }
        }
    }
}

/// Returns whether the edit is forged.
fn apply(files: &mut Files, &[kind, file, low, high, ref value @ ..]: &[u8; EDIT_BYTES]) -> bool {
    let Some(file) = usize::from(file).checked_rem(files.len()) else { return false };
    let (offset, number) = (usize::from(u16::from_le_bytes([low, high])) % 4096, u64::from_le_bytes(*value));
    let other = files[usize::from(value[0]) % files.len()].1.clone();
    let (name, bytes) = &mut files[file];
    match kind % KINDS {
        0 => bytes.iter_mut().skip(offset).zip(value).for_each(|(byte, flip)| *byte ^= flip),
        1 => bytes.iter_mut().skip(offset).take(number as u16 as usize).for_each(|byte| *byte = 0),
        2 => bytes.resize(offset, 0),
        3 => drop(files.remove(file)),
        // A write that went to the wrong place.
        4 => {
            let misplaced = other.iter().skip((number >> 8) as usize % 4096).take((number >> 24) as u16 as usize);
            bytes.iter_mut().skip(offset).zip(misplaced).for_each(|(byte, new)| *byte = *new);
        }
        5 => {
            *name = if low % 2 == 0 { format!("{number:016x}.log") } else { format!("{:.16}-{number:016x}.pack", name) }
        }
        6 => forge(bytes, offset, |_| number),
        _ => forge(bytes, offset, |old| old.wrapping_add_signed((number as i16).into())),
    }
    kind % KINDS >= 5
}

/// Changes the eight bytes at `offset`, and renews the checksum of the structure that they are in.
fn forge(bytes: &mut [u8], offset: usize, change: impl FnOnce(u64) -> u64) {
    let checksum = |fields: &[u8]| crc32c::crc32c(fields).to_le_bytes();
    let around = |size: usize| ((offset + 12).saturating_sub(size)..=offset).map(move |start| start..start + size - 4);
    let fields = STAMPED_BYTES.into_iter().flat_map(around).find(|fields| {
        bytes.get(fields.end..fields.end + 4).is_some_and(|stamp| stamp == checksum(&bytes[fields.clone()]))
    });
    if let Some(fields) = fields {
        let field = bytes[offset..].first_chunk_mut().unwrap();
        *field = change(u64::from_le_bytes(*field)).to_le_bytes();
        let stamp = checksum(&bytes[fields.clone()]);
        bytes[fields.end..][..4].copy_from_slice(&stamp);
    }
}

fn disk_of(files: &Files) -> Arc<MemoryDisk> {
    let disk = MemoryDisk::new();
    for (name, bytes) in files {
        disk.create(name).unwrap().write_at(&[IoSlice::new(bytes)], 0).unwrap();
    }
    Arc::new(disk)
}

type Replayed = Vec<(Span, Vec<u8>)>;

pub fn open(disk: &Arc<MemoryDisk>, from: Address) -> Result<(Log, Replayed), RecoverError> {
    let mut replayed = Vec::new();
    let log = Log::open(disk.clone(), &OPTIONS, from, |span, bytes| {
        replayed.push((span, bytes.to_vec()));
        Ok(())
    })?;
    Ok((log, replayed))
}
