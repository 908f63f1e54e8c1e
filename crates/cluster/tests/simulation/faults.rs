//! Numbered messages through random faults. The seed picks the faults; the timing of elections is openraft's own.

use std::collections::BTreeSet;
use std::time::Duration;

use fastrand::Rng;
use junctionmq_log::{Disk, FaultyDisk};

use crate::network::Cut;
use crate::world::World;

const FAULTS: usize = 10;

struct Storm {
    world: World,
    rng: Rng,
    /// The machines whose data was wiped or damaged, and which do not vote again yet.
    unsound: BTreeSet<usize>,
    damaged: BTreeSet<usize>,
    /// The machines whose disk has failed or been full, so that their process may give up.
    ailing: BTreeSet<usize>,
}

impl Storm {
    fn all(&self) -> std::ops::Range<usize> {
        0..self.world.machines.len()
    }

    /// The leader, half of the time.
    fn victim(&mut self) -> usize {
        let any = self.rng.usize(self.all());
        self.world.leader().filter(|_| self.rng.bool()).unwrap_or(any)
    }

    fn strike(&mut self) {
        let (victim, other) = (self.victim(), self.rng.usize(self.all()));
        let what = match self.rng.u8(..14) {
            0 | 1 => {
                self.world.kill(victim);
                "a kill"
            }
            2 => {
                self.world.signal(victim);
                "a clean stop"
            }
            3 => {
                self.world.machines[victim].process.iter_mut().for_each(|it| _ = it.paused.get_or_insert_default());
                "a pause"
            }
            4 => {
                let side = if self.all().len() > 3 { [victim, other] } else { [victim; 2] };
                for (inner, outer) in side.into_iter().flat_map(|inner| self.all().map(move |outer| (inner, outer))) {
                    let cuts = [Cut::Bytes(inner, outer), Cut::Bytes(outer, inner)];
                    cuts.into_iter().filter(|_| !side.contains(&outer)).for_each(|cut| self.world.network.cut(cut));
                }
                "a partition"
            }
            5 | 6 => {
                let (cut, is_inward, is_single) =
                    ([Cut::Bytes, Cut::Calls][self.rng.usize(..2)], self.rng.bool(), self.rng.bool());
                for far in self.all().filter(|far| !is_single || *far == other) {
                    self.world.network.cut(if is_inward { cut(far, victim) } else { cut(victim, far) });
                }
                "a one-way partition"
            }
            7 => {
                self.world.machines[victim].disk.cut_power_after(self.rng.u64(..60));
                "a power cut in the middle of its work"
            }
            8 | 9 => {
                self.world.machines.iter().for_each(|machine| machine.disk.cut_power_after(self.rng.u64(..3)));
                self.world.run_for(Duration::from_millis(30));
                self.world.machines.iter().for_each(|machine| machine.disk.cut_power());
                "a power cut on all nodes, and so"
            }
            12 => {
                self.world.machines[victim].disk.fail_sync_after(self.rng.u64(..20));
                self.ailing.insert(victim);
                "a failed sync"
            }
            13 => {
                self.world.machines[victim].disk.set_capacity(Some(0));
                self.ailing.insert(victim);
                "a full disk"
            }
            _ if self.unsound.len() >= self.all().len() / 2 => return,
            10 => {
                self.world.kill(victim);
                self.world.machines[victim].disk = FaultyDisk::new(self.rng.u64(..));
                self.unsound.insert(victim);
                self.damaged.remove(&victim);
                "a wipe"
            }
            _ => return self.damage(victim),
        };
        self.note(format!("{what} on node {}", victim + 1));
    }

    fn damage(&mut self, victim: usize) {
        self.world.kill(victim);
        let disk = &self.world.machines[victim].disk;
        disk.restart();
        let newest = disk.list().unwrap().into_iter().filter(|name| name.ends_with(".log")).max();
        let name = newest.filter(|_| self.rng.bool()).unwrap_or("cluster".into());
        if disk.flip_bit(&name, self.rng.u64(..20)).is_ok() {
            self.unsound.insert(victim);
            self.damaged.insert(victim);
            self.note(format!("damage to {name} on node {}", victim + 1));
        }
    }

    fn note(&mut self, what: String) {
        self.world.story.push(format!("{:?}: {what}", self.world.elapsed));
    }

    /// Undoes each fault with this chance.
    fn mend(&mut self, percent: u8) {
        if self.rng.u8(..100) < percent && self.world.network.heal() {
            self.note("the network heals".into());
        }
        for index in self.all() {
            if self.rng.u8(..100) < percent {
                self.world.resume(index);
                self.world.machines[index].disk.set_capacity(None);
                self.revive(index);
            }
        }
    }

    fn revive(&mut self, index: usize) {
        if self.world.machines[index].process.is_none() {
            self.world.start(index);
            self.note(format!("node {} starts", index + 1));
        }
    }

    /// Ends the processes that have lost power, and does as a node that finds damage says.
    fn tend(&mut self) {
        for index in self.all() {
            if !self.world.machines[index].disk.is_powered() {
                self.world.kill(index);
                self.world.machines[index].disk.restart();
            } else if let Some(Err(error)) = self.world.machines[index].exit.clone() {
                let error = error.to_string();
                if self.damaged.contains(&index) && error.contains("is damaged. ") | error.contains("is damaged at") {
                    self.world.check(error.contains("--rejoin"), &error);
                    self.world.machines[index].settings.rejoin = true;
                    self.revive(index);
                } else {
                    self.world.check(self.ailing.contains(&index), &error);
                    self.note(format!("node {} gives up: {error}", index + 1));
                }
            } else if self.world.serves(index) {
                self.unsound.remove(&index);
                self.damaged.remove(&index);
            }
            self.world.machines[index].exit = None;
        }
    }

    fn run_for(&mut self, millis: u64) {
        for _ in 0..=millis / 10 {
            self.tend();
            self.world.step();
        }
        self.tend();
    }
}

/// Returns how many messages were confirmed, and how many came twice.
fn weather(seed: u64) -> (u64, u64) {
    let world = World::formed(seed, if seed % 4 == 3 { 5 } else { 3 });
    let (unsound, damaged, ailing) = Default::default();
    let mut storm = Storm { world, rng: Rng::with_seed(seed), unsound, damaged, ailing };
    for _ in 0..FAULTS {
        storm.strike();
        for mending in [75, 0] {
            let longest = if storm.rng.bool() { 4000 } else { 400 };
            let millis = storm.rng.u64(..longest);
            storm.run_for(millis);
            storm.mend(mending);
        }
    }
    for machine in &storm.world.machines {
        machine.disk.cut_power_after(u64::MAX / 2);
        machine.disk.fail_sync_after(u64::MAX / 2);
    }
    for round in 0.. {
        storm.mend(100);
        storm.run_for(500);
        if round > 12 && storm.all().all(|index| storm.world.serves(index)) {
            break;
        }
        storm.world.check(round < 120, "the cluster did not recover");
    }
    let mut world = storm.world;
    world.audit();
    // Another node's copy must hold the same.
    world.stop(world.leader().unwrap());
    world.audit();
    let account = world.account.lock();
    (account.confirmed.len() as u64, account.duplicates)
}

/// `JUNCTIONMQ_FAULT_SEEDS` asks for other seeds, as in `0..1000`.
#[test]
fn no_confirmed_message_is_lost_invented_reordered_or_repeated_unmarked() {
    let asked = std::env::var("JUNCTIONMQ_FAULT_SEEDS").unwrap_or("0..4".into());
    let (first, end) = asked.split_once("..").unwrap();
    let totals = (first.parse().unwrap()..end.parse().unwrap()).map(weather);
    let (confirmed, duplicates) = totals.fold((0, 0), |sum, one| (sum.0 + one.0, sum.1 + one.1));
    println!("seeds {asked}: {confirmed} messages confirmed, none lost, {duplicates} delivered again and marked so");
    assert!(confirmed > 0);
}
