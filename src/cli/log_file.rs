//! A log file that is rotated by size, so that logs beside the store can never fill its disk.
//!
//! Each write is one whole line, and never split between files. `NAME.1` is the newest rotated file.

use std::fs::{self, File};
use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};

pub struct LogFile {
    path: PathBuf,
    file: File,
    size: u64,
    max_size: u64,
    keep: u16,
}

impl LogFile {
    pub fn open(path: &Path, max_size: u64, keep: u16) -> io::Result<Self> {
        fs::create_dir_all(path.parent().unwrap_or(Path::new("")))?;
        let file = File::options().create(true).append(true).open(path)?;
        let metadata = file.metadata()?;
        // Something like /dev/stdout is written to, but never renamed.
        let is_plain = fs::symlink_metadata(path)?.is_file();
        let max_size = if is_plain { max_size } else { u64::MAX };
        Ok(Self { path: path.into(), file, size: metadata.len(), max_size, keep })
    }

    fn rotate(&mut self) -> io::Result<()> {
        let aged =
            |age: u16| if age == 0 { self.path.clone() } else { self.path.with_added_extension(age.to_string()) };
        // If an earlier rotation could not open the new file, the old ones have already moved.
        if self.path.exists() {
            for age in (0..self.keep).rev() {
                match fs::rename(aged(age), aged(age + 1)) {
                    Err(error) if error.kind() != ErrorKind::NotFound => return Err(error),
                    _ => {}
                }
            }
        }
        *self = Self::open(&self.path, self.max_size, self.keep)?;
        Ok(())
    }
}

impl Write for LogFile {
    fn write(&mut self, line: &[u8]) -> io::Result<usize> {
        if self.size > 0 && self.size + line.len() as u64 > self.max_size {
            self.rotate()?;
        }
        self.file.write_all(line)?;
        self.size += line.len() as u64;
        Ok(line.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.file.flush()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_newest_lines_are_kept_whole_across_restarts() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("mq.log");
        for lines in [0..5, 5..9] {
            let mut log = LogFile::open(&path, 15, 2).unwrap();
            lines.for_each(|number| log.write_all(format!("line {number}\n").as_bytes()).unwrap());
        }
        let texts =
            ["mq.log", "mq.log.1", "mq.log.2"].map(|name| fs::read_to_string(folder.path().join(name)).unwrap());
        assert_eq!(texts, ["line 8\n", "line 6\nline 7\n", "line 4\nline 5\n"]);
        assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 3);
    }
}
