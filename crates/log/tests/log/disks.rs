//! The three disks behave alike, and the faulty one fails as its model says.

use std::{
    collections::BTreeSet,
    io::{ErrorKind, IoSlice},
};

use junctionmq_log::{Disk, FaultyDisk, MemoryDisk, OpenDiskError, OsDisk};

use crate::support::{content, put};

#[test]
fn all_disks_follow_the_same_contract() {
    let folder = tempfile::tempdir().unwrap();
    let disks: [&dyn Disk; 3] = [&OsDisk::open(folder.path()).unwrap(), &MemoryDisk::new(), &FaultyDisk::new(0)];
    for disk in disks {
        assert_eq!(disk.open("a").err().unwrap().kind(), ErrorKind::NotFound);
        put(disk, "a", b"old content");
        let file = disk.create("a").unwrap();
        file.write_at(&[IoSlice::new(b"xy"), IoSlice::new(b"z")], 2).unwrap();
        file.allocate(1).unwrap();
        assert_eq!(content(disk, "a"), b"\0\0xyz");
        file.set_size(3).unwrap();
        file.allocate(5).unwrap();
        put(disk, "b", b"replaced");
        disk.rename("a", "b").unwrap();
        assert_eq!(content(disk, "b"), b"\0\0x\0\0");
        disk.remove("b").unwrap();
        assert!(disk.list().unwrap().iter().all(|name| name == "LOCK"));
        file.read_at(&mut [0; 5], 0).unwrap();
        assert_eq!(file.read_at(&mut [0; 5], 1).unwrap_err().kind(), ErrorKind::UnexpectedEof);
        assert!(disk.free_bytes().unwrap() > 0);
    }
}

#[test]
fn a_folder_is_created_and_has_one_holder_at_a_time() {
    let parent = tempfile::tempdir().unwrap();
    let folder = parent.path().join("数据/broker");
    let holder = OsDisk::open(&folder).unwrap();
    let error = OsDisk::open(&folder).unwrap_err();
    assert!(matches!(error, OpenDiskError::Locked { .. }) && error.to_string().contains("数据/broker"), "{error}");
    drop(holder);
    OsDisk::open(&folder).unwrap();
    assert!(matches!(OsDisk::open(folder.join("LOCK")), Err(OpenDiskError::Io { .. })));
}

/// The first bytes of two sectors that were overwritten, over many seeds, after `fault` and a restart.
fn fates(fault: impl Fn(&FaultyDisk)) -> BTreeSet<[u8; 2]> {
    let fate = |seed| {
        let disk = FaultyDisk::new(seed);
        put(&disk, "a", &[1; 1024]);
        let file = disk.open("a").unwrap();
        file.sync().and_then(|()| disk.sync_folder()).unwrap();
        file.write_at(&[IoSlice::new(&[2; 1024])], 0).unwrap();
        fault(&disk);
        disk.restart();
        assert!(file.size().is_err(), "a file outlived a restart");
        let bytes = content(&disk, "a");
        [bytes[0], bytes[512]]
    };
    (0..100).map(fate).collect()
}

#[test]
fn only_a_successful_sync_keeps_sectors_from_tearing() {
    let any = BTreeSet::from([[1, 1], [1, 2], [2, 1], [2, 2]]);
    let sync = |disk: &FaultyDisk| disk.open("a").unwrap().sync();
    assert_eq!(fates(|disk| sync(disk).unwrap()), BTreeSet::from([[2, 2]]));
    assert_eq!(fates(FaultyDisk::cut_power), any);
    let retried_sync = |disk: &FaultyDisk| {
        disk.fail_sync_after(0);
        assert!(sync(disk).is_err() && sync(disk).is_ok());
        assert_eq!(content(disk, "a"), [2; 1024]);
    };
    assert_eq!(fates(retried_sync), any);
}

#[test]
fn unsynced_folder_operations_are_undone_in_any_order() {
    let fate = |seed| {
        let disk = FaultyDisk::new(seed);
        disk.cut_power_after(2);
        assert!(disk.create("a").is_ok() && disk.create("b").is_ok() && disk.sync_folder().is_err());
        disk.restart();
        disk.list().unwrap().concat()
    };
    assert_eq!((0..100).map(fate).collect::<BTreeSet<_>>(), ["", "a", "b", "ab"].map(String::from).into());
}
