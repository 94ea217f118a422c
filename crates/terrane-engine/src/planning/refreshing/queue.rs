//! Which read starts next. Each service of each provider configuration has a lane, with a width of its own.

use std::collections::VecDeque;
use std::time::Duration;

use index_vec::{IndexVec, define_index_type};
use terrane_base::Name;

use super::width::{PEERS_WIDTH, Ticket, Width};

/// Each read takes a thread.
pub(super) const MOST_IN_ALL: usize = 256;

define_index_type! { pub(super) struct ReadId = u32; }
define_index_type! { pub(super) struct LaneId = u32; }
define_index_type! { pub(super) struct ConfigurationId = u32; }

#[derive(Default)]
pub(super) struct Queue {
    reads: IndexVec<ReadId, Read>,
    lanes: IndexVec<LaneId, Lane>,
    configurations: IndexVec<ConfigurationId, Configuration>,
    running: usize,
}

struct Read {
    lane: LaneId,
    type_name: Name,
    stage: Stage,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Stage {
    NotDue,
    Waiting,
    Running(Ticket),
    Ended,
}

struct Lane {
    configuration: ConfigurationId,
    /// It may hold a read twice, or one that has started.
    waiting: VecDeque<ReadId>,
    width: Width,
}

#[derive(Default)]
struct Configuration {
    running: usize,
    /// Whether a lane has gone past the peers' width. The others then need a place of their own, or they would starve.
    has_widened: bool,
}

impl Queue {
    pub fn add_configuration(&mut self) -> ConfigurationId {
        self.configurations.push(Configuration::default())
    }

    pub fn add_lane(&mut self, configuration: ConfigurationId) -> LaneId {
        self.lanes.push(Lane { configuration, waiting: VecDeque::new(), width: Width::default() })
    }

    pub fn add_read(&mut self, lane: LaneId, type_name: &Name) -> ReadId {
        self.reads.push(Read { lane, type_name: type_name.clone(), stage: Stage::NotDue })
    }

    pub fn running(&self) -> usize {
        self.running
    }

    /// Lets a read start, after those that were released before it.
    pub fn release(&mut self, id: ReadId) {
        let read = &mut self.reads[id];
        if read.stage == Stage::NotDue {
            read.stage = Stage::Waiting;
            self.lanes[read.lane].waiting.push_back(id);
        }
    }

    /// Puts a read first, since the plan waits for it.
    pub fn hurry(&mut self, id: ReadId) {
        let read = &mut self.reads[id];
        if matches!(read.stage, Stage::NotDue | Stage::Waiting) {
            read.stage = Stage::Waiting;
            self.lanes[read.lane].waiting.push_front(id);
        }
    }

    /// Of the lanes that may start a read, the one with the fewest running.
    pub fn open_lane(&self) -> Option<LaneId> {
        if self.running >= MOST_IN_ALL {
            return None;
        }
        let is_open = |lane: &Lane| {
            let configuration = &self.configurations[lane.configuration];
            let limit = lane.width.limit().max(configuration.has_widened.into());
            let has_share = configuration.running < PEERS_WIDTH && !lane.width.is_strained();
            !lane.waiting.is_empty() && (has_share || lane.width.running() < limit)
        };
        let open = self.lanes.iter_enumerated().filter(|(_, lane)| is_open(lane));
        open.min_by_key(|(_, lane)| lane.width.running()).map(|(id, _)| id)
    }

    pub fn start(&mut self, now: Duration) -> Option<ReadId> {
        loop {
            let lane = self.open_lane()?;
            let lane = &mut self.lanes[lane];
            let id = lane.waiting.pop_front()?;
            let read = &mut self.reads[id];
            if read.stage != Stage::Waiting {
                continue;
            }
            read.stage = Stage::Running(lane.width.start(&read.type_name, now));
            let configuration = &mut self.configurations[lane.configuration];
            configuration.running += 1;
            configuration.has_widened |= configuration.running > PEERS_WIDTH;
            self.running += 1;
            return Some(id);
        }
    }

    /// Says whether the read's service has had to be narrowed for the first time.
    pub fn end(&mut self, id: ReadId, has_failed: bool, now: Duration) -> bool {
        let read = &mut self.reads[id];
        let Stage::Running(ticket) = std::mem::replace(&mut read.stage, Stage::Ended) else { return false };
        let lane = &mut self.lanes[read.lane];
        let had_narrowed = lane.width.has_narrowed();
        lane.width.end(ticket, now);
        if has_failed {
            lane.width.collapse();
        }
        self.configurations[lane.configuration].running -= 1;
        self.running -= 1;
        lane.width.has_narrowed() && !had_narrowed
    }
}

#[cfg(test)]
mod tests;
