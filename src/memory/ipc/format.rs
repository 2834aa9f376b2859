//! The bytes of a handle. Every later release must read them.
//!
//! | Bytes | Contents, little-endian |
//! |---|---|
//! | 0..4 | `CUMH` |
//! | 4..6 | the version, 1 |
//! | 6..8 | the [`Subject`] |
//! | 8..16 | the offset of the view in the driver's allocation, or 0 |
//! | 16..24 | the size of the view, or 0 |
//! | 24..88 | the driver's handle |
//! | 88..92 | the CRC-32 of all that |

use crate::{Error, Result};

const MAGIC: &[u8; 4] = b"CUMH";
const VERSION: u16 = 1;
const BODY: usize = 88;
const SIZE: usize = BODY + 4;

/// What a handle names. A number is never given another meaning.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Subject {
    Memory = 1,
    Event = 2,
    Pool = 3,
    DevicePoolMemory = 4,
    PinnedPoolMemory = 5,
    /// Or a multicast object.
    PhysicalMemory = 6,
    UnicastEndpoint = 7,
    MulticastEndpoint = 8,
}

/// The contents of any handle.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct Record {
    pub(crate) subject: Subject,
    pub(crate) offset: usize,
    pub(crate) size: usize,
    pub(crate) opaque: [u8; 64],
}

impl Record {
    /// For something that has no extent.
    pub(crate) fn new(subject: Subject, opaque: [u8; 64]) -> Self {
        Self {
            subject,
            offset: 0,
            size: 0,
            opaque,
        }
    }

    pub(crate) fn encode(&self) -> Vec<u8> {
        let mut bytes = Vec::with_capacity(SIZE);
        bytes.extend(MAGIC);
        bytes.extend(VERSION.to_le_bytes());
        bytes.extend((self.subject as u16).to_le_bytes());
        bytes.extend((self.offset as u64).to_le_bytes());
        bytes.extend((self.size as u64).to_le_bytes());
        bytes.extend(self.opaque);
        bytes.extend(crc32(&bytes).to_le_bytes());
        bytes
    }

    /// Reads a handle of the type `name`, which can be for any of `subjects`.
    pub(crate) fn decode(bytes: &[u8], name: &str, subjects: &[Subject]) -> Result<Self> {
        let refuse = |why: &str| Error::invalid(format_args!("these bytes are no `{name}`: {why}"));
        let number = |at: usize, width: usize| {
            let field = bytes.get(at..at + width)?;
            Some(
                field
                    .iter()
                    .rfold(0, |value, &byte| value << 8 | u64::from(byte)),
            )
        };
        if !bytes.starts_with(MAGIC) {
            return Err(refuse("they lack its mark; pass what `to_bytes` gave"));
        }
        if let Some(version) = number(4, 2).filter(|&version| version != VERSION.into()) {
            return Err(refuse(&format!(
                "they have format {version} and this release reads {VERSION}; update cudamem here"
            )));
        }
        if bytes.len() != SIZE {
            let found = bytes.len();
            return Err(refuse(&format!(
                "there are {found}, not {SIZE}; pass all of them and no more"
            )));
        }
        if number(BODY, 4) != Some(crc32(&bytes[..BODY]).into()) {
            return Err(refuse("their checksum is wrong; send them again"));
        }
        let subject = subjects
            .iter()
            .find(|&&subject| number(6, 2) == Some(subject as u64));
        let Some(&subject) = subject else {
            return Err(refuse(
                "they are another type of handle; read them as the type that wrote them",
            ));
        };
        let size_at = |at| usize::try_from(number(at, 8)?).ok();
        let extent = size_at(8).zip(size_at(16));
        let fits =
            |&(offset, size): &(usize, usize)| offset.saturating_add(size) <= isize::MAX as usize;
        let Some((offset, size)) = extent.filter(fits) else {
            return Err(refuse("their range overflows; export the memory again"));
        };
        let opaque = std::array::from_fn(|index| bytes[24 + index]);
        Ok(Self {
            subject,
            offset,
            size,
            opaque,
        })
    }
}

// The driver's bytes give access to the memory, so they stay out of logs.
impl std::fmt::Debug for Record {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(
            f,
            "{:?}, {} bytes at offset {}",
            self.subject, self.size, self.offset
        )
    }
}

/// The checksum of zlib and Ethernet.
fn crc32(bytes: &[u8]) -> u32 {
    let shift = |crc: u32, _| (crc >> 1) ^ ((crc & 1) * 0xEDB8_8320);
    !bytes
        .iter()
        .fold(!0, |crc, &byte| (0..8).fold(crc ^ u32::from(byte), shift))
}

/// Gives a wrapper of a [`Record`] its conversions to and from bytes.
macro_rules! converts_to_bytes {
    ($handle:ident: $($subject:ident)|+) => {
        impl $handle {
            /// The handle as bytes for another process, with a version and a checksum. Every later
            /// release of this crate reads them.
            pub fn to_bytes(&self) -> Vec<u8> {
                self.0.encode()
            }

            /// Reads what [`to_bytes`](Self::to_bytes) wrote. Bytes that are cut short, too many,
            /// damaged or of another type give [`InvalidArgument`](crate::ErrorKind::InvalidArgument).
            ///
            /// The checksum finds accidents, not forgery.
            pub fn from_bytes(bytes: &[u8]) -> $crate::Result<Self> {
                use $crate::memory::ipc::format::{Record, Subject};
                Record::decode(bytes, stringify!($handle), &[$(Subject::$subject),+]).map(Self)
            }
        }
    };
}

pub(crate) use converts_to_bytes;
