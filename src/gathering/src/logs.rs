//! The end of a container's log, within a bound on memory.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Seek, SeekFrom};

use jiff::Timestamp;

const MAX_BYTES: usize = 8 << 20;
const MAX_LINE_BYTES: u64 = 16 << 10;

/// What a request asks of a log.
#[derive(Default)]
pub struct Options {
    pub timestamps: bool,
    pub tail_lines: Option<usize>,
    pub limit_bytes: Option<usize>,
}

/// The last lines, each cut to [`MAX_LINE_BYTES`].
pub fn tail(mut log: impl BufRead) -> io::Result<Vec<u8>> {
    let mut kept = Vec::new();
    while log.by_ref().take(MAX_LINE_BYTES).read_until(b'\n', &mut kept)? > 0 {
        if !kept.ends_with(b"\n") {
            log.skip_until(b'\n')?;
            kept.push(b'\n');
        }
        if kept.len() > 2 * MAX_BYTES {
            drop_oldest(&mut kept);
        }
    }
    drop_oldest(&mut kept);
    Ok(kept)
}

fn drop_oldest(lines: &mut Vec<u8>) {
    if let Some(excess) = lines.len().checked_sub(MAX_BYTES) {
        let rest_of_line = lines.iter().skip(excess).position(|byte| *byte == b'\n');
        lines.drain(..=excess + rest_of_line.unwrap_or_default());
    }
}

/// As [`tail`], but it goes further back in the file only if huge lines fill the end.
pub fn tail_of_file(file: File) -> io::Result<Vec<u8>> {
    let (size, mut window) = (file.metadata()?.len(), MAX_BYTES as u64);
    let mut log = BufReader::with_capacity(1 << 16, file);
    loop {
        let start = log.seek(SeekFrom::Start(size.saturating_sub(window)))?;
        if start > 0 {
            log.skip_until(b'\n')?;
        }
        let kept = tail(&mut log)?;
        if start == 0 || kept.len() > MAX_BYTES / 2 {
            return Ok(kept);
        }
        window = window.saturating_mul(16);
    }
}

/// The tools ask the kubelet to put the time before each line.
pub fn as_asked(log: &[u8], options: &Options) -> Vec<u8> {
    let log = String::from_utf8_lossy(log);
    let lines = log.lines().rev().take(options.tail_lines.unwrap_or(usize::MAX));
    let mut asked = Vec::new();
    for line in Vec::from_iter(lines).into_iter().rev() {
        let (first, rest) = line.split_once(' ').unwrap_or((line, ""));
        let is_stripped = !options.timestamps && first.parse::<Timestamp>().is_ok();
        asked.extend_from_slice(if is_stripped { rest } else { line }.as_bytes());
        asked.push(b'\n');
    }
    asked.truncate(options.limit_bytes.unwrap_or(usize::MAX));
    asked
}

#[cfg(test)]
mod tests {
    use std::io::Write;

    use super::*;

    #[test]
    fn a_huge_last_line_does_not_hide_those_before_it() {
        let mut file = tempfile::tempfile().unwrap();
        file.write_all(b"panic: nil map\n").unwrap();
        file.set_len(3 * MAX_BYTES as u64).unwrap();
        let kept = tail_of_file(file).unwrap();
        assert!(kept.starts_with(b"panic: nil map\n"));
        assert_eq!(kept.len() as u64, 15 + MAX_LINE_BYTES + 1);
    }

    #[test]
    fn a_long_log_keeps_its_last_whole_lines() {
        let line = format!("<{}>\n", "x".repeat(9000));
        let log = line.repeat(3 * MAX_BYTES / line.len()) + "last";
        let kept = tail(log.as_bytes()).unwrap();
        assert!(kept.starts_with(line.as_bytes()) && kept.ends_with(b">\nlast\n"));
        assert!((MAX_BYTES - line.len()..=MAX_BYTES).contains(&kept.len()));
    }

    #[test]
    fn the_kubelet_s_times_go_unless_they_are_asked_for() {
        let log = b"old\n2024-05-01T10:00:00.5Z panic: x\r\n2024-05-01T10:00:01Z \nno time\n";
        let options = Options { tail_lines: Some(3), ..Options::default() };
        assert_eq!(as_asked(log, &options), b"panic: x\n\nno time\n");
        let options = Options { timestamps: true, limit_bytes: Some(10), ..options };
        assert_eq!(as_asked(log, &options), b"2024-05-01");
    }
}
