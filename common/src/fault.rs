//! What a step can report instead of success.

use std::fmt::Display;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Server {
    Kafka,
    Redis,
    Cassandra,
}

impl Server {
    pub const ALL: [Server; 3] = [Server::Kafka, Server::Redis, Server::Cassandra];

    /// As a metric's label, and as the name of its table of settings.
    pub fn label(self) -> &'static str {
        match self {
            Server::Kafka => "kafka",
            Server::Redis => "redis",
            Server::Cassandra => "cassandra",
        }
    }

    pub fn fault(self, address: &str, cause: impl Display) -> Fault {
        // A driver's message may run over several lines, and a log's must not.
        let cause = cause.to_string().split_whitespace().collect::<Vec<_>>().join(" ");
        Fault::Server { server: self, address: address.to_owned(), cause }
    }
}

/// A reason to wait and try again. A bad record is never one: it is the service's to put aside.
#[derive(Clone, Debug, thiserror::Error)]
pub enum Fault {
    /// A server is down, full or refusing.
    #[error("{server:?} at {address}: {cause}")]
    Server { server: Server, address: String, cause: String },
    /// Something that `viewctl init` makes is missing.
    #[error("{0} does not exist; run `viewctl init`")]
    NotInitialised(String),
    /// Only an operator can clear this, in the way that the message says.
    #[error("{0}")]
    Blocked(String),
    /// Work since the last commit was lost, so it has to be read again.
    #[error("{0}; starting over from the committed offsets")]
    StartOver(Box<Fault>),
}

impl Fault {
    pub fn server(&self) -> Option<Server> {
        match self {
            Fault::Server { server, .. } => Some(*server),
            Fault::StartOver(cause) => cause.server(),
            Fault::NotInitialised(_) | Fault::Blocked(_) => None,
        }
    }
}
