//! Which thread of a subgroup holds which element of a matrix fragment. No API says, so a device is asked by a probe.

use serde::{Deserialize, Serialize};

/// Consecutive threads form teams. The teams take turns at the rows, and a team's members at runs of the columns.
///
/// Sums and left operands are spread alike.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Spread {
    /// Threads that have the same rows.
    pub team: u32,
    /// Consecutive elements of a row that one thread has.
    pub run: u32,
}

impl Spread {
    /// The elements of one fragment in each thread.
    pub const ELEMENTS: usize = 8;

    /// Every spread of fragments of this size over so many threads.
    pub fn all(size: u32, lanes: u32) -> impl Iterator<Item = Self> {
        let powers = || (0..5).map(|power| 1 << power);
        let spreads = powers().flat_map(move |team| powers().map(move |run| Self { team, run }));
        spreads.filter(move |&Self { team, run }| {
            size * size == lanes * Self::ELEMENTS as u32 && team * run <= size && (team..=team * size).contains(&lanes)
        })
    }

    /// The row and column of an element of a thread: by its row, then its run of columns, then its place in the run.
    pub fn place(self, size: usize, lane: usize, position: usize) -> [usize; 2] {
        let (team, run) = (self.team as usize, self.run as usize);
        let teams = size * size / Self::ELEMENTS / team;
        let (runs, turn) = (size / (team * run), position / run);
        [turn / runs * teams + lane / team, (turn % runs * team + lane % team) * run + position % run]
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_element_is_in_one_thread() {
        for (size, lanes) in [(16, 32), (8, 8)] {
            assert!(Spread::all(size, lanes).count() > 1);
            for spread in Spread::all(size, lanes) {
                let size = size as usize;
                let mut places = Vec::from_iter((0..size * size).map(|at| spread.place(size, at / 8, at % 8)));
                places.sort();
                assert_eq!(places, Vec::from_iter((0..size * size).map(|at| [at / size, at % size])), "{spread:?}");
            }
        }
    }
}
