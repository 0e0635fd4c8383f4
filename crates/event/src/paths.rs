//! One pass over an event that checks its syntax and picks out the wanted paths.
//!
//! Keys and values are taken as raw JSON, so nothing is copied, and what JSON allows but Rust's
//! types do not (half a surrogate pair, `1e999`) costs no view.

use std::borrow::Cow;
use std::fmt;

use serde::de::{DeserializeSeed, Deserializer, IgnoredAny, MapAccess, SeqAccess, Visitor};
use serde_json::value::RawValue;
use smallvec::{SmallVec, smallvec};

use crate::Invalid;
use crate::object::{Object, is_reserved};
use crate::value::{has_backslash, text_of, unquote};

/// Where the value of a wanted path is put.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Slot(usize);

/// The raw JSON found at each wanted path.
#[derive(Debug, Default)]
pub(crate) struct Found<'a> {
    values: SmallVec<[&'a str; 8]>,
    /// Anywhere in the event. Most have none, so their strings need no second look.
    has_escapes: bool,
}

impl<'a> Found<'a> {
    /// Empty if the event lacks the path.
    #[inline]
    pub(crate) fn get(&self, slot: Slot) -> &'a str {
        self.values.get(slot.0).copied().unwrap_or_default()
    }

    #[inline]
    pub(crate) fn text(&self, slot: Slot) -> Option<Cow<'a, str>> {
        text_of(self.get(slot), self.has_escapes)
    }
}

/// The wanted paths, as a tree.
#[derive(Clone, Debug, Default)]
pub(crate) struct Paths {
    top: Node,
    slots: usize,
}

#[derive(Clone, Debug, Default)]
struct Node {
    slot: Option<Slot>,
    children: Vec<(String, Node)>,
}

impl Paths {
    pub(crate) fn want(&mut self, steps: &[String]) -> Slot {
        let mut node = &mut self.top;
        for step in steps {
            let index = node.children.iter().position(|(name, _)| name == step).unwrap_or_else(|| {
                node.children.push((step.clone(), Node::default()));
                node.children.len() - 1
            });
            node = &mut node.children[index].1;
        }
        *node.slot.get_or_insert_with(|| {
            self.slots += 1;
            Slot(self.slots - 1)
        })
    }

    /// Reads text that starts with a brace.
    #[inline]
    pub(crate) fn read<'a>(&self, text: &'a str) -> Result<(Object<'a>, Found<'a>), Invalid> {
        let found = Found { values: smallvec![""; self.slots], has_escapes: has_backslash(text) };
        let mut pass = Pass { text, has_reserved: false, found };
        let mut parser = serde_json::Deserializer::from_str(text);
        Descent { node: &self.top, is_top: true, pass: &mut pass }.deserialize(&mut parser)?;
        parser.end()?;
        Ok((Object { text, has_reserved: pass.has_reserved }, pass.found))
    }
}

impl Node {
    #[inline]
    fn child(&self, step: &str) -> Option<&Node> {
        // Names are short, so a loop that stops at the first difference beats a call to compare them.
        let is_step =
            |name: &str| name.len() == step.len() && name.bytes().zip(step.bytes()).all(|(a, b)| a == b);
        self.children.iter().find(|(name, _)| is_step(name)).map(|(_, child)| child)
    }
}

struct Pass<'a> {
    text: &'a str,
    has_reserved: bool,
    found: Found<'a>,
}

impl<'a> Pass<'a> {
    /// The next key, as written between its quotes and as it reads.
    #[inline]
    fn next_key<A: MapAccess<'a>>(
        &self,
        members: &mut A,
    ) -> Result<Option<(&'a str, Cow<'a, str>)>, A::Error> {
        Ok(if self.found.has_escapes {
            members
                .next_key::<&RawValue>()?
                .map(RawValue::get)
                .map(|key| (&key[1..key.len() - 1], unquote(key)))
        } else {
            members.next_key::<&str>()?.map(|key| (key, Cow::Borrowed(key)))
        })
    }

    /// Where a part of the text starts.
    #[inline]
    fn offset_of(&self, part: &str) -> usize {
        part.as_ptr().addr() - self.text.as_ptr().addr()
    }

    /// The first byte of a key's value, because serde cannot ask what a value is without decoding it.
    #[inline]
    fn look_past(&self, key: &str) -> Option<u8> {
        let after_quote = self.offset_of(key) + key.len() + 1;
        self.text.as_bytes()[after_quote..]
            .iter()
            .copied()
            .find(|byte| *byte != b':' && !byte.is_ascii_whitespace())
    }

    /// Of two equal keys the last wins, with everything under it.
    fn forget_under(&mut self, node: &Node) {
        for (_, child) in &node.children {
            if let Some(slot) = child.slot {
                self.found.values[slot.0] = "";
            }
            self.forget_under(child);
        }
    }

    /// Keeps a value that was taken whole, and reads it again if paths inside it are wanted too.
    #[inline]
    fn keep<E: serde::de::Error>(&mut self, node: &Node, value: &'a str) -> Result<(), E> {
        if let Some(slot) = node.slot {
            self.found.values[slot.0] = value;
        }
        if node.children.is_empty() || !value.starts_with(['{', '[']) {
            return Ok(());
        }
        let mut parser = serde_json::Deserializer::from_str(value);
        Descent { node, is_top: false, pass: self }.deserialize(&mut parser).map_err(E::custom)
    }
}

/// Reads the object or array that stands at `node`.
struct Descent<'p, 'a> {
    node: &'p Node,
    is_top: bool,
    pass: &'p mut Pass<'a>,
}

impl<'a> DeserializeSeed<'a> for Descent<'_, 'a> {
    type Value = ();

    fn deserialize<D: Deserializer<'a>>(self, parser: D) -> Result<(), D::Error> {
        parser.deserialize_any(self)
    }
}

impl<'a> Visitor<'a> for Descent<'_, 'a> {
    type Value = ();

    fn expecting(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str("an object or an array")
    }

    fn visit_map<A: MapAccess<'a>>(self, mut members: A) -> Result<(), A::Error> {
        let pass = self.pass;
        while let Some((key, name)) = pass.next_key(&mut members)? {
            pass.has_reserved |= self.is_top && is_reserved(&name);
            let Some(node) = self.node.child(&name) else {
                members.next_value::<IgnoredAny>()?;
                continue;
            };
            if !node.children.is_empty() {
                pass.forget_under(node);
            }
            match pass.look_past(key) {
                Some(b'{' | b'[') if node.slot.is_none() => {
                    members.next_value_seed(Descent { node, is_top: false, pass })?;
                }
                // Serde gives a string's content in half the time that it takes over a raw value.
                Some(b'"') if !pass.found.has_escapes => {
                    let content: &str = members.next_value()?;
                    let (text, start) = (pass.text, pass.offset_of(content));
                    pass.keep(node, &text[start - 1..=start + content.len()])?;
                }
                _ => pass.keep(node, members.next_value::<&RawValue>()?.get())?,
            }
        }
        Ok(())
    }

    fn visit_seq<A: SeqAccess<'a>>(self, mut items: A) -> Result<(), A::Error> {
        let mut index = 0_usize;
        while let Some(item) = items.next_element::<&RawValue>()? {
            if let Some(node) = self.node.child(itoa::Buffer::new().format(index)) {
                self.pass.keep(node, item.get())?;
            }
            index += 1;
        }
        Ok(())
    }
}
