//! A stream of bytes that knows its place, for the readers of both formats.

use std::io::{self, Read};

/// Also the longest that a number can be.
const BUFFER: usize = 64 << 10;

/// Input that is not what it should be.
#[derive(Debug, thiserror::Error)]
#[error("{place}: {message}")]
pub struct ReadError {
    /// `name:line:column` in text, and `name, byte N` in or after a binary value.
    pub place: String,
    pub message: String,
}

pub(super) struct Input<'a> {
    source: Box<dyn Read + 'a>,
    name: String,
    /// The length of the whole stream, where it is known.
    pub length: Option<u64>,
    buffer: Box<[u8]>,
    /// `buffer[start..end]` is still to be read.
    start: usize,
    end: usize,
    /// The offset of the buffer in the stream.
    base: u64,
    /// The number of the current line, until a binary value makes lines meaningless.
    pub line: Option<usize>,
    line_start: u64,
    /// Whether a number that is too large for its suffix wraps, or becomes infinite.
    pub overflows: bool,
}

impl<'a> Input<'a> {
    pub fn new(source: Box<dyn Read + 'a>, name: &str, length: Option<u64>) -> Self {
        let buffer = vec![0; BUFFER].into();
        Self {
            source,
            name: name.to_owned(),
            length,
            buffer,
            start: 0,
            end: 0,
            base: 0,
            line: Some(1),
            line_start: 0,
            overflows: false,
        }
    }

    pub fn offset(&self) -> u64 {
        self.base + self.start as u64
    }

    pub fn error(&self, message: impl ToString) -> ReadError {
        self.error_at(self.offset(), message)
    }

    /// `offset` lies on the current line.
    pub fn error_at(&self, offset: u64, message: impl ToString) -> ReadError {
        let place = match self.line {
            Some(line) => format!("{}:{line}:{}", self.name, offset.saturating_sub(self.line_start) + 1),
            None => format!("{}, byte {offset}", self.name),
        };
        ReadError { place, message: message.to_string() }
    }

    /// The complaint about whatever comes next.
    pub fn unexpected(&mut self, wanted: &str) -> ReadError {
        let found = match self.look(4).map(|next| String::from_utf8_lossy(next).chars().next()) {
            Err(error) => return error,
            Ok(None) => "the end of the input".to_owned(),
            Ok(Some(next)) if next.is_control() || next == char::REPLACEMENT_CHARACTER => {
                format!("the byte {:#04x}; values are UTF-8 text or binary, and not compressed", self.rest()[0])
            }
            Ok(Some(next)) if !next.is_ascii() => format!("`{next}` (U+{:04X})", u32::from(next)),
            Ok(Some(next)) => match self.word() {
                Ok([]) | Err(_) => format!("`{next}`"),
                Ok(word) => format!("`{}`", String::from_utf8_lossy(&word[..word.len().min(40)])),
            },
        };
        self.error(format!("expected {wanted}, but found {found}"))
    }

    /// What is buffered.
    pub fn rest(&self) -> &[u8] {
        &self.buffer[self.start..self.end]
    }

    pub fn advance(&mut self, bytes: usize) {
        self.start += bytes;
    }

    fn read_some(source: &mut dyn Read, into: &mut [u8]) -> io::Result<usize> {
        loop {
            match source.read(into) {
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                outcome => return outcome,
            }
        }
    }

    /// Reads more, and says whether there was any.
    #[cold]
    fn refill(&mut self) -> Result<bool, ReadError> {
        if self.rest().len() == BUFFER {
            return Err(self.error(format!("a number is longer than {BUFFER} characters")));
        }
        self.buffer.copy_within(self.start..self.end, 0);
        (self.base, self.end, self.start) = (self.offset(), self.end - self.start, 0);
        let read =
            Self::read_some(&mut self.source, &mut self.buffer[self.end..]).map_err(|cause| self.error(cause))?;
        self.end += read;
        Ok(read > 0)
    }

    /// The next `bytes`, or as many as are left.
    #[inline]
    pub fn look(&mut self, bytes: usize) -> Result<&[u8], ReadError> {
        while self.end - self.start < bytes && self.refill()? {}
        Ok(&self.buffer[self.start..self.end.min(self.start + bytes)])
    }

    /// Skips white space, comments and byte-order marks, and returns the next byte without taking it.
    #[inline]
    pub fn peek(&mut self) -> Result<Option<u8>, ReadError> {
        loop {
            let next = self.look(1)?.first().copied();
            match next {
                Some(b' ' | b'\t' | b'\r' | b'\x0c') => self.advance(1),
                Some(b'\n') => {
                    self.advance(1);
                    self.line = self.line.map(|line| line + 1);
                    self.line_start = self.offset();
                }
                Some(b'-') if self.look(2)? == b"--" => self.skip_comment()?,
                Some(0xef) if self.look(3)? == "\u{feff}".as_bytes() => self.advance(3),
                _ => return Ok(next),
            }
        }
    }

    fn skip_comment(&mut self) -> Result<(), ReadError> {
        while !matches!(self.look(1)?, [] | [b'\n' | b'\r']) {
            self.advance(1);
        }
        Ok(())
    }

    /// The number or name that comes next, without taking it.
    #[inline]
    pub fn word(&mut self) -> Result<&[u8], ReadError> {
        loop {
            let length = word_length(self.rest());
            if length < self.rest().len() || !self.refill()? {
                return Ok(&self.rest()[..length]);
            }
        }
    }

    /// Fills as much of `into` as the input can, bypassing the buffer, and returns how much that is.
    pub fn take(&mut self, into: &mut [u8]) -> Result<usize, ReadError> {
        let mut filled = self.rest().len().min(into.len());
        into[..filled].copy_from_slice(&self.rest()[..filled]);
        self.advance(filled);
        while filled < into.len() {
            let read = Self::read_some(&mut self.source, &mut into[filled..]).map_err(|cause| self.error(cause))?;
            if read == 0 {
                break;
            }
            filled += read;
            self.base += read as u64;
        }
        Ok(filled)
    }
}

#[inline]
fn word_length(text: &[u8]) -> usize {
    const IN_WORD: [bool; 256] = {
        let mut table = [false; 256];
        let mut byte = 0_u8;
        while byte < 128 {
            table[byte as usize] = byte.is_ascii_alphanumeric() || byte == b'.' || byte == b'_';
            byte += 1;
        }
        table
    };
    // A sign starts a number or its exponent.
    let takes_sign =
        |before: &[u8]| matches!(before, [] | [.., b'0'..=b'9' | b'.' | b'_', b'e' | b'E'] | [.., b'p' | b'P']);
    let belongs =
        |at: usize| IN_WORD[usize::from(text[at])] || matches!(text[at], b'-' | b'+') && takes_sign(&text[..at]);
    (0..text.len()).find(|&at| !belongs(at)).unwrap_or(text.len())
}
