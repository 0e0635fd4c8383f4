//! The way back into a cluster whose configured nodes are down. A driver knows the others only while it lives.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Mutex, PoisonError};

/// A node, as its cluster describes it.
#[derive(Clone, Debug)]
pub struct Peer {
    /// `host:port`
    pub address: String,
    pub id: String,
}

/// By the configured nodes. It outlasts everything that a service makes anew when it starts over.
static LAST_SEEN: Mutex<BTreeMap<Vec<String>, Vec<Peer>>> = Mutex::new(BTreeMap::new());

/// Connects through the `configured` nodes, or else through the others that the cluster had when last reached.
/// `open` connects through any of the nodes that it is given, and lists the cluster's. An error is the first try's.
pub async fn connect<T, E>(
    configured: &[String],
    open: impl AsyncFn(&[String]) -> Result<(T, Vec<Peer>), E>,
) -> Result<T, E> {
    let last_seen = || LAST_SEEN.lock().unwrap_or_else(PoisonError::into_inner);
    let (connection, peers) = match open(configured).await {
        Ok(opened) => opened,
        Err(error) => {
            let known = last_seen().get(configured).cloned().unwrap_or_default();
            let addresses: BTreeSet<_> = known.iter().map(|peer| peer.address.clone()).collect();
            if addresses.len() < 2 {
                return Err(error);
            }
            let opened = open(&Vec::from_iter(addresses)).await;
            // An address may have passed to a node of another cluster.
            let is_known = |peer: &Peer| known.iter().any(|it| it.id == peer.id);
            opened.ok().filter(|(_, peers)| peers.iter().any(is_known)).ok_or(error)?
        }
    };
    last_seen().insert(configured.to_vec(), peers);
    Ok(connection)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Connects to the cluster `name`, which has the nodes `a` and `b`, while only `up` answers.
    async fn reach(name: &'static str, up: &str) -> Result<&'static str, String> {
        let peers = ["a", "b"].map(|node| Peer { address: node.into(), id: format!("{name} {node}") });
        let open = async |nodes: &[String]| match nodes.iter().any(|node| node == up) {
            true => Ok((name, peers.to_vec())),
            false => Err(nodes.join(",")),
        };
        connect(&["a".into()], open).await
    }

    #[tokio::test]
    async fn a_node_that_was_heard_of_stands_in_unless_it_has_joined_another_cluster() {
        assert_eq!(reach("ours", "b").await, Err("a".into()));
        assert_eq!(reach("ours", "a").await, Ok("ours"));
        assert_eq!(reach("theirs", "b").await, Err("a".into()));
        assert_eq!(reach("ours", "neither").await, Err("a".into()));
        assert_eq!(reach("ours", "b").await, Ok("ours"));
    }
}
