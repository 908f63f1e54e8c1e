//! Where the bodies of `send` come from: arguments, whole files, or the lines of standard input.

use std::ffi::OsString;
use std::fs::{self, File};
use std::io::{self, BufRead, Read};
use std::os::unix::ffi::OsStringExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

/// No broker can be set to take more.
const MAX_BODY_BYTES: u64 = 1 << 30;

pub struct Body {
    pub bytes: Vec<u8>,
    /// Whether it is an argument or a line, in UTF-8. What a file holds is not guessed.
    pub is_text: bool,
}

impl Body {
    fn typed(bytes: Vec<u8>) -> Self {
        Self { is_text: str::from_utf8(&bytes).is_ok(), bytes }
    }
}

/// The bodies in order, each read when it is asked for.
pub fn bodies(arguments: Vec<OsString>, files: Vec<PathBuf>) -> Box<dyn Iterator<Item = Result<Body>>> {
    if arguments.is_empty() && files.is_empty() {
        return Box::new(lines(io::stdin().lock()));
    }
    let arguments = arguments.into_iter().map(|argument| Ok(Body::typed(argument.into_vec())));
    Box::new(arguments.chain(files.into_iter().map(|path| whole(&path).with_context(|| unreadable(&path)))))
}

/// Finds a mistyped path before anything is sent.
pub fn check_files(files: &[PathBuf]) -> Result<()> {
    for path in files.iter().filter(|path| *path != Path::new("-")) {
        let metadata = fs::metadata(path).with_context(|| unreadable(path))?;
        ensure!(!metadata.is_dir(), "{} is a folder; name the files in it", path.display());
    }
    Ok(())
}

fn unreadable(path: &Path) -> String {
    format!("cannot read {}", path.display())
}

fn whole(path: &Path) -> Result<Body> {
    let source: Box<dyn Read> =
        if path == Path::new("-") { Box::new(io::stdin()) } else { Box::new(File::open(path)?) };
    let mut bytes = Vec::new();
    ensure!(source.take(MAX_BODY_BYTES + 1).read_to_end(&mut bytes)? as u64 <= MAX_BODY_BYTES, "it is over 1 GiB");
    Ok(Body { bytes, is_text: false })
}

/// The lines that are not empty, without their endings or a byte order mark.
fn lines(mut source: impl BufRead) -> impl Iterator<Item = Result<Body>> {
    (1..)
        .map_while(move |number| next_line(&mut source, number).context("cannot read standard input").transpose())
        .filter(|line| !line.as_ref().is_ok_and(Vec::is_empty))
        .map(|line| line.map(Body::typed))
}

fn next_line(source: &mut impl BufRead, number: u64) -> Result<Option<Vec<u8>>> {
    let mut line = Vec::new();
    if source.take(MAX_BODY_BYTES + 1).read_until(b'\n', &mut line)? == 0 {
        return Ok(None);
    }
    ensure!(line.len() as u64 <= MAX_BODY_BYTES, "line {number} is over 1 GiB");
    line.pop_if(|byte| *byte == b'\n');
    line.pop_if(|byte| *byte == b'\r');
    if number == 1 {
        let is_utf16 = line.starts_with(b"\xff\xfe") || line.starts_with(b"\xfe\xff");
        ensure!(!is_utf16, "it is UTF-16; save it as UTF-8, or send it whole with --file -");
        if line.starts_with("\u{feff}".as_bytes()) {
            line.drain(.."\u{feff}".len());
        }
    }
    Ok(Some(line))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(input: &[u8]) -> Result<Vec<Vec<u8>>> {
        lines(input).map(|line| line.map(|body| body.bytes)).collect()
    }

    #[test]
    fn lines_saved_on_windows_give_the_same_messages() {
        let expected = [" one ".as_bytes(), "二".as_bytes()];
        assert_eq!(read(" one \n二\n".as_bytes()).unwrap(), expected);
        assert_eq!(read("\u{feff} one \r\n\r\n二".as_bytes()).unwrap(), expected);
    }

    #[test]
    fn utf16_is_refused_rather_than_cut_into_broken_lines() {
        assert!(format!("{:#}", read(b"\xff\xfea\0\n\0").unwrap_err()).contains("save it as UTF-8"));
    }
}
