//! Sending files to `scp -t` on the host, as the peers do.
//!
//! Each record is a line: `C` for a file, whose bytes and a zero follow, `D` to enter a directory and `E` to leave
//! it. The host answers each with a zero, or with a line that says what failed.

use std::path::{Path, PathBuf};
use std::{fs, io};

use russh::client::Msg;
use russh::{Channel, ChannelMsg};
use terrane_base::{Diagnostic, RootDir};
use tokio::io::AsyncReadExt;

use super::session::Session;
use crate::Report;

pub struct Upload {
    destination: String,
    what: What,
}

enum What {
    Bytes { mode: &'static str, bytes: Vec<u8> },
    File(PathBuf),
    Tree(Vec<Record>),
}

enum Record {
    File(PathBuf),
    Enter(PathBuf),
    Leave,
}

const FILE_MODE: &str = "0644";

impl Upload {
    pub fn content(destination: &str, bytes: Vec<u8>) -> Self {
        Self { destination: destination.into(), what: What::Bytes { mode: FILE_MODE, bytes } }
    }

    /// A file that only its owner may read and run.
    pub fn script(destination: &str, bytes: Vec<u8>) -> Self {
        Self { destination: destination.into(), what: What::Bytes { mode: "0700", bytes } }
    }

    /// A directory goes *into* the destination; if `source` ends in a slash, only its contents do.
    pub fn path(root_dir: &RootDir, source: &str, destination: &str) -> io::Result<Self> {
        let path = match (source.strip_prefix("~/"), std::env::home_dir()) {
            (Some(rest), Some(home)) => home.join(rest),
            _ => source.into(),
        };
        let only_contents = source.ends_with('/') || source.ends_with("/.") || path.file_name().is_none();
        let path = root_dir.join(path);
        let mut records = Vec::new();
        let what = if !fs::metadata(&path)?.is_dir() {
            What::File(path)
        } else if only_contents {
            list_contents(&path, &mut records).map(|()| What::Tree(records))?
        } else {
            list(path, &mut records).map(|()| What::Tree(records))?
        };
        Ok(Self { destination: destination.into(), what })
    }

    pub async fn send(&self, session: &Session, report: &Report<'_>) -> Result<(), Diagnostic> {
        self.transfer(session).await.map_err(|error| {
            let (destination, cause) = (report.show(&self.destination), report.show(error.to_string().trim()));
            report.error(format!("Upload failed for {destination}: {cause}.")).help(
                "The directory must exist and be writable by the connection's user, and the host must have `scp`.",
            )
        })
    }

    async fn transfer(&self, session: &Session) -> io::Result<()> {
        let destination = if session.windows { self.destination.replace('\\', "/") } else { self.destination.clone() };
        let (parent, name) = match destination.rsplit_once('/') {
            Some(("", name)) => ("/", name),
            Some(parts) => parts,
            None => (".", destination.as_str()),
        };
        // With `-d`, a missing directory is an error; without, scp would make a file of its name.
        let (flags, dir) = if let What::Tree(_) = self.what { ("-r", destination.as_str()) } else { ("-d", parent) };
        let channel =
            session.start(&format!("scp {flags} -t -- {}", session.quote(dir))).await.map_err(io::Error::other)?;
        let mut sink = Sink(channel);
        sink.acknowledged().await?;
        match &self.what {
            What::Bytes { mode, bytes } => sink.file(mode, name, bytes.len() as u64, bytes.as_slice()).await?,
            What::File(path) if name.is_empty() => sink.local_file(path, &file_name(path)).await?,
            What::File(path) => sink.local_file(path, name).await?,
            What::Tree(records) => {
                for record in records {
                    match record {
                        Record::File(path) => sink.local_file(path, &file_name(path)).await?,
                        Record::Enter(path) => sink.record(&format!("D0755 0 {}", file_name(path))).await?,
                        Record::Leave => sink.record("E").await?,
                    }
                }
            }
        }
        sink.0.eof().await.map_err(io::Error::other)?;
        // A script cannot be run while scp may still hold it open.
        while sink.0.wait().await.is_some() {}
        Ok(())
    }
}

fn file_name(path: &Path) -> String {
    path.file_name().unwrap_or_default().to_string_lossy().into_owned()
}

/// Links are followed; the system's limit on them ends a loop.
fn list(path: PathBuf, records: &mut Vec<Record>) -> io::Result<()> {
    if !fs::metadata(&path)?.is_dir() {
        records.push(Record::File(path));
        return Ok(());
    }
    records.push(Record::Enter(path.clone()));
    list_contents(&path, records)?;
    records.push(Record::Leave);
    Ok(())
}

fn list_contents(dir: &Path, records: &mut Vec<Record>) -> io::Result<()> {
    let entries = fs::read_dir(dir)?.collect::<io::Result<Vec<_>>>()?;
    entries.into_iter().try_for_each(|entry| list(entry.path(), records))
}

struct Sink(Channel<Msg>);

impl Sink {
    async fn local_file(&mut self, path: &Path, name: &str) -> io::Result<()> {
        let file = tokio::fs::File::open(path).await?;
        self.file(FILE_MODE, name, file.metadata().await?.len(), file).await
    }

    async fn file(&mut self, mode: &str, name: &str, size: u64, content: impl AsyncReadExt + Unpin) -> io::Result<()> {
        self.record(&format!("C{mode} {size} {name}")).await?;
        let mut content = content.take(size);
        self.0.data(&mut content).await.map_err(io::Error::other)?;
        if content.limit() > 0 {
            return Err(io::Error::other("a file became shorter while it was sent"));
        }
        self.0.data(&[0][..]).await.map_err(io::Error::other)?;
        self.acknowledged().await
    }

    async fn record(&mut self, line: &str) -> io::Result<()> {
        if line.contains('\n') {
            return Err(io::Error::other("a name with a line break cannot be sent"));
        }
        self.0.data(format!("{line}\n").as_bytes()).await.map_err(io::Error::other)?;
        self.acknowledged().await
    }

    async fn acknowledged(&mut self) -> io::Result<()> {
        const LONGEST_COMPLAINT: usize = 4 << 10;
        let mut complaint = Vec::new();
        while complaint.len() < LONGEST_COMPLAINT {
            match self.0.wait().await {
                Some(ChannelMsg::Data { data }) if *data == [0] => return Ok(()),
                Some(ChannelMsg::Data { data }) => {
                    complaint.extend(data.iter().skip_while(|byte| matches!(byte, 1 | 2)));
                    if complaint.ends_with(b"\n") {
                        break;
                    }
                }
                Some(ChannelMsg::ExtendedData { data, .. }) => complaint.extend(&data),
                Some(ChannelMsg::Failure) | None => break,
                Some(_) => {}
            }
        }
        Err(io::Error::other(if complaint.is_empty() {
            "scp ended early".into()
        } else {
            String::from_utf8_lossy(&complaint).into_owned()
        }))
    }
}
