//! A logged-in connection, and the commands run over it.

use russh::client::{Handle, Msg};
use russh::{Channel, ChannelMsg, Disconnect, Pty};

use super::connect::Client;
use super::settings::Settings;
use crate::Report;

pub struct Session {
    handle: Handle<Client>,
    /// The connection that carries this one.
    bastion: Option<Handle<Client>>,
    forward_agent: bool,
    pub windows: bool,
}

impl Session {
    pub fn new(handle: Handle<Client>, bastion: Option<Handle<Client>>, settings: &Settings) -> Self {
        Self { handle, bastion, forward_agent: settings.agent.is_some(), windows: settings.windows }
    }

    /// A path as one word for the host's shell, which must not expand anything in it.
    pub fn quote(&self, path: &str) -> String {
        if self.windows {
            format!("\"{}\"", path.replace('"', ""))
        } else {
            format!("'{}'", path.replace('\'', r"'\''"))
        }
    }

    /// Starts a program to exchange bytes with.
    pub async fn start(&self, command: &str) -> Result<Channel<Msg>, russh::Error> {
        let channel = self.handle.channel_open_session().await?;
        channel.exec(true, command).await?;
        Ok(channel)
    }

    /// Runs a command to its end. The error says how it ended.
    pub async fn execute(&self, command: &str, report: &mut Report<'_>) -> Result<(), String> {
        let start = async {
            let channel = self.handle.channel_open_session().await?;
            if self.forward_agent {
                channel.agent_forward(false).await?;
            }
            // Scripts written for the peers count on a terminal, as `sudo` may.
            if !self.windows {
                channel.request_pty(false, "xterm", 80, 40, 0, 0, &[(Pty::ECHO, 0)]).await?;
            }
            channel.exec(true, command).await?;
            channel.eof().await.map(|()| channel)
        };
        let mut channel = start.await.map_err(|error| error.to_string())?;
        let mut ended = Err("the connection closed before the command ended".to_owned());
        while let Some(message) = channel.wait().await {
            match message {
                ChannelMsg::Data { data } | ChannelMsg::ExtendedData { data, .. } => report.feed(&data),
                ChannelMsg::ExitStatus { exit_status: 0 } => ended = Ok(()),
                ChannelMsg::ExitStatus { exit_status } => {
                    ended = Err(format!("Process exited with status {exit_status}"))
                }
                ChannelMsg::ExitSignal { signal_name, .. } => {
                    ended = Err(format!("the signal {signal_name:?} ended it"))
                }
                ChannelMsg::Failure => return Err("the host refused to run it".into()),
                _ => {}
            }
        }
        report.flush();
        ended
    }

    pub async fn close(self) {
        for handle in [Some(self.handle), self.bastion].into_iter().flatten() {
            _ = handle.disconnect(Disconnect::ByApplication, "", "").await;
        }
    }
}
