//! librdkafka's batch calls, which the `rdkafka` crate does not wrap. All of the project's `unsafe` is here.
//!
//! The safe calls cost a lock, an allocation and a clock reading per record, which is a third of what a view
//! costs in Kafka. A queue of our own also lets the loop stop taking records while it keeps polling the group,
//! where pausing would throw away what is prefetched.
#![allow(unsafe_code)]

use std::ffi::{CStr, CString, c_void};
use std::ptr::{self, NonNull};
use std::sync::Arc;

use rdkafka::bindings as c;
use rdkafka::consumer::{BaseConsumer, Consumer, ConsumerContext};
use rdkafka::error::RDKafkaErrorCode;
use rdkafka::producer::{BaseProducer, Producer, ProducerContext};

/// A record, or news about a partition. It has to be dropped before its consumer, which waits for that.
#[derive(Debug)]
#[repr(transparent)]
pub struct Record(NonNull<c::rd_kafka_message_t>);

/// # Safety
/// `data` is null, or points to `length` bytes that stay unchanged for `'a`.
unsafe fn bytes<'a>(data: *const c_void, length: usize) -> Option<&'a [u8]> {
    // SAFETY: as the caller promises.
    (!data.is_null()).then(|| unsafe { std::slice::from_raw_parts(data.cast(), length) })
}

impl Record {
    fn message(&self) -> &c::rd_kafka_message_t {
        // SAFETY: we own the message until `drop`.
        unsafe { self.0.as_ref() }
    }

    /// Set when this is no record. The value is then the error's text.
    pub(crate) fn error(&self) -> Option<RDKafkaErrorCode> {
        Some(self.message().err.into()).filter(|&code| code != RDKafkaErrorCode::NoError)
    }

    /// Equal for records of one topic, and quicker to get than its name.
    pub(crate) fn topic_handle(&self) -> usize {
        self.message().rkt.addr()
    }

    pub(crate) fn topic(&self) -> &str {
        let topic = self.message().rkt;
        // SAFETY: the message holds a reference to its topic, which owns the name.
        let name = (!topic.is_null()).then(|| unsafe { CStr::from_ptr(c::rd_kafka_topic_name(topic)) });
        name.and_then(|name| name.to_str().ok()).unwrap_or_default()
    }

    pub fn partition(&self) -> i32 {
        self.message().partition
    }

    pub fn offset(&self) -> i64 {
        self.message().offset
    }

    pub fn key(&self) -> Option<&[u8]> {
        // SAFETY: the message keeps its fetch buffer alive.
        unsafe { bytes(self.message().key, self.message().key_len) }
    }

    /// Empty for a tombstone.
    pub fn value(&self) -> &[u8] {
        // SAFETY: the message keeps its fetch buffer alive.
        unsafe { bytes(self.message().payload, self.message().len) }.unwrap_or_default()
    }

    /// Milliseconds since 1970.
    pub fn timestamp(&self) -> Option<i64> {
        // SAFETY: the message is valid, and the kind of timestamp need not be asked for.
        Some(unsafe { c::rd_kafka_message_timestamp(self.0.as_ptr(), ptr::null_mut()) })
            .filter(|&time| time >= 0)
    }

    /// Those whose names are UTF-8, as Kafka requires. A null value reads as an empty one.
    pub fn headers(&self) -> Vec<(&str, &[u8])> {
        let (mut list, mut headers) = (ptr::null_mut(), Vec::new());
        // SAFETY: the message owns the list with its names and values, and parses it once; `Record` is not `Sync`.
        // librdkafka fills in each pointer that is read here when it reports no error.
        unsafe {
            let found = |code| RDKafkaErrorCode::from(code) == RDKafkaErrorCode::NoError;
            if found(c::rd_kafka_message_headers(self.0.as_ptr(), &mut list)) {
                for index in 0..c::rd_kafka_header_cnt(list) {
                    let (mut name, mut value, mut length) = (ptr::null(), ptr::null(), 0);
                    if found(c::rd_kafka_header_get_all(list, index, &mut name, &mut value, &mut length))
                        && let Ok(name) = CStr::from_ptr(name).to_str()
                    {
                        headers.push((name, bytes(value, length).unwrap_or_default()));
                    }
                }
            }
        }
        headers
    }
}

impl Drop for Record {
    fn drop(&mut self) {
        // SAFETY: we own the message, and nothing borrowed from it is left.
        unsafe { c::rd_kafka_message_destroy(self.0.as_ptr()) }
    }
}

/// Where a consumer's records arrive, apart from its group's events.
pub(crate) struct Inbox<C: ConsumerContext> {
    queue: *mut c::rd_kafka_queue_t,
    consumer: Arc<BaseConsumer<C>>,
}

impl<C: ConsumerContext> Inbox<C> {
    pub fn new(consumer: Arc<BaseConsumer<C>>) -> Self {
        // SAFETY: the client is valid, and `consumer` keeps it so for the queue's life.
        Inbox { queue: unsafe { c::rd_kafka_queue_new(consumer.client().native_ptr()) }, consumer }
    }

    /// Sends a partition's records here. Call it before the partition is assigned.
    pub fn attach(&self, topic: &str, partition: i32) -> Option<()> {
        let topic = CString::new(topic).ok()?;
        // SAFETY: the client and both queues are valid. Destroying the handle leaves the partition's queue in place.
        unsafe {
            let source = c::rd_kafka_queue_get_partition(
                self.consumer.client().native_ptr(),
                topic.as_ptr(),
                partition,
            );
            c::rd_kafka_queue_forward(NonNull::new(source)?.as_ptr(), self.queue);
            c::rd_kafka_queue_destroy(source);
        }
        Some(())
    }

    /// Appends up to `most` records that have already arrived, and says how many.
    pub fn take(&self, most: usize, records: &mut Vec<Record>) -> usize {
        records.reserve(most);
        // SAFETY: there is room for `most` records, each of which is one pointer. librdkafka writes a valid one
        // for each that it counts, and gives up its ownership.
        unsafe {
            let room = records.spare_capacity_mut().as_mut_ptr().cast();
            let taken =
                usize::try_from(c::rd_kafka_consume_batch_queue(self.queue, 0, room, most)).unwrap_or(0);
            records.set_len(records.len() + taken);
            taken
        }
    }
}

impl<C: ConsumerContext> Drop for Inbox<C> {
    fn drop(&mut self) {
        // SAFETY: we own the queue, and its client is still alive.
        unsafe { c::rd_kafka_queue_destroy(self.queue) }
    }
}

/// Queues copies of keys and values for `topic`, and says how many were taken before the first refusal, if any.
/// An empty key is sent as none.
pub(super) fn produce<'a, C: ProducerContext<DeliveryOpaque = ()>>(
    producer: &BaseProducer<C>,
    topic: &CStr,
    records: impl Iterator<Item = (&'a [u8], &'a [u8])>,
) -> Result<(), (usize, RDKafkaErrorCode)> {
    let message = |(key, value): (&[u8], &[u8])| c::rd_kafka_message_t {
        err: c::rd_kafka_resp_err_t::RD_KAFKA_RESP_ERR_NO_ERROR,
        rkt: ptr::null_mut(),
        partition: ANY_PARTITION,
        payload: value.as_ptr().cast_mut().cast(),
        len: value.len(),
        key: if key.is_empty() { ptr::null_mut() } else { key.as_ptr().cast_mut().cast() },
        key_len: key.len(),
        offset: 0,
        _private: ptr::null_mut(),
    };
    let mut messages: Vec<_> = records.take(i32::MAX as usize).map(message).collect();
    // SAFETY: the client is valid, the topic handle is ours until it is destroyed, and with the copy flag
    // librdkafka only reads the keys and values, and only during the call.
    unsafe {
        let topic = c::rd_kafka_topic_new(producer.client().native_ptr(), topic.as_ptr(), ptr::null_mut());
        let topic = NonNull::new(topic).ok_or((0, RDKafkaErrorCode::InvalidTopic))?.as_ptr();
        c::rd_kafka_produce_batch(
            topic,
            ANY_PARTITION,
            c::RD_KAFKA_MSG_F_COPY,
            messages.as_mut_ptr(),
            messages.len() as i32,
        );
        c::rd_kafka_topic_destroy(topic);
    }
    let mut codes = messages.iter().map(|message| RDKafkaErrorCode::from(message.err)).enumerate();
    codes.find(|&(_, code)| code != RDKafkaErrorCode::NoError).map_or(Ok(()), Err)
}

/// Leaves the choice to the partitioner.
const ANY_PARTITION: i32 = -1;

/// Sends what is queued without lingering, and waits up to `millis` for its acknowledgement.
/// The safe `flush` sleeps in steps of 100 ms.
pub(super) fn flush<C: ProducerContext>(producer: &BaseProducer<C>, millis: i32) {
    // SAFETY: the client is valid.
    unsafe { c::rd_kafka_flush(producer.client().native_ptr(), millis) };
}
