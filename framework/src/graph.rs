//! Directed graphs in flat arrays, and their strongly connected components.

/// For each of the numbers `0..len`, a list of items.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Lists<T> {
    starts: Vec<u32>,
    items: Vec<T>,
}

impl<T> Default for Lists<T> {
    fn default() -> Self {
        Self { starts: vec![0], items: Vec::new() }
    }
}

impl<T: Copy> Lists<T> {
    /// No lists, with room for some.
    pub fn with_capacity(lists: usize, items: usize) -> Self {
        let mut starts = Vec::with_capacity(lists + 1);
        starts.push(0);
        Self { starts, items: Vec::with_capacity(items) }
    }

    /// Takes the lists in order.
    pub fn from_lists(lists: impl IntoIterator<Item = impl IntoIterator<Item = T>>) -> Self {
        let mut all = Self::default();
        lists.into_iter().for_each(|list| all.push(list));
        all
    }

    /// Sorts `(list, item)` pairs into `len` lists, keeping their order within each.
    pub fn grouped(len: usize, pairs: &[(u32, T)]) -> Self {
        let mut starts = vec![0; len + 1];
        let mut items = pairs.first().map_or_else(Vec::new, |pair| vec![pair.1; pairs.len()]);
        group(pairs.iter().copied(), &mut starts, &mut items);
        Self { starts, items }
    }

    /// Appends one list.
    #[inline]
    pub fn push(&mut self, list: impl IntoIterator<Item = T>) {
        self.items.extend(list);
        self.starts.push(self.items.len() as u32);
    }

    /// The number of lists.
    pub fn len(&self) -> usize {
        self.starts.len() - 1
    }

    /// Whether there is no list.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// One list.
    #[inline]
    pub fn list(&self, index: usize) -> &[T] {
        &self.items[self.starts[index] as usize..self.starts[index + 1] as usize]
    }

    /// Every list, in order.
    pub fn iter(&self) -> impl DoubleEndedIterator<Item = &[T]> + ExactSizeIterator {
        (0..self.len()).map(|index| self.list(index))
    }
}

/// Sorts `(list, item)` pairs into `items` by list, keeping their order within each. `starts` comes as zeros,
/// one more than there are lists, and is left with the place where each list starts.
#[inline]
pub fn group<T>(
    pairs: impl DoubleEndedIterator<Item = (u32, T)> + Clone,
    starts: &mut [u32],
    items: &mut [T],
) {
    pairs.clone().for_each(|(list, _)| starts[list as usize] += 1);
    let mut end = 0;
    for start in &mut *starts {
        end += *start;
        *start = end;
    }
    pairs.rev().for_each(|(list, item)| {
        let start = &mut starts[list as usize];
        *start -= 1;
        items[*start as usize] = item;
    });
}

/// A directed graph: for each vertex, the list of its successors.
pub type Graph = Lists<u32>;

impl Graph {
    /// The targets of the edges that leave `vertex`.
    #[inline]
    pub fn successors(&self, vertex: usize) -> &[u32] {
        self.list(vertex)
    }

    /// The graph with every edge turned round.
    pub fn reversed(&self) -> Graph {
        let edges = (0..self.len() as u32)
            .flat_map(|from| self.successors(from as usize).iter().map(move |&to| (to, from)));
        let (mut starts, mut items) = (vec![0; self.starts.len()], vec![0; self.items.len()]);
        group(edges, &mut starts, &mut items);
        Graph { starts, items }
    }

    /// Tarjan's algorithm, on an explicit stack. A vertex is set aside when it is left rather than when
    /// it is entered (Pearce's variant), which gives each component its members in postorder.
    pub fn components(&self) -> Components {
        const NONE: u32 = u32::MAX;
        let mut entered = vec![NONE; self.len()];
        let mut low = vec![NONE; self.len()];
        let mut found = Components {
            of: vec![NONE; self.len()],
            places: Vec::new(),
            members: Lists::with_capacity(self.len(), self.len()),
            cyclic: Vec::with_capacity(self.len()),
        };
        let (mut path, mut finished) = (Vec::<(usize, usize)>::new(), Vec::<u32>::new());
        let mut clock = 0;
        for root in 0..self.len() {
            if entered[root] == NONE {
                path.push((root, 0));
            }
            while let Some(&mut (vertex, ref mut edge)) = path.last_mut() {
                if entered[vertex] == NONE {
                    (entered[vertex], low[vertex]) = (clock, clock);
                    clock += 1;
                }
                if let Some(&next) = self.successors(vertex).get(*edge) {
                    let next = next as usize;
                    if entered[next] == NONE {
                        // The edge is looked at again on the way back.
                        path.push((next, 0));
                        continue;
                    }
                    *edge += 1;
                    if found.of[next] == NONE {
                        low[vertex] = low[vertex].min(low[next]);
                    }
                    continue;
                }
                path.pop();
                finished.push(vertex as u32);
                if low[vertex] == entered[vertex] {
                    let size = finished
                        .iter()
                        .rev()
                        .take_while(|&&v| entered[v as usize] >= entered[vertex])
                        .count();
                    let id = found.members.len() as u32;
                    found.cyclic.push(size > 1 || self.successors(vertex).contains(&(vertex as u32)));
                    found.members.push(
                        finished.drain(finished.len() - size..).inspect(|&v| found.of[v as usize] = id),
                    );
                }
            }
        }
        found.members.items.iter().zip(0..).for_each(|(&vertex, place)| low[vertex as usize] = place);
        Components { places: low, ..found }
    }
}

/// The strongly connected components of a graph. Edges never lead to a component with a higher number.
#[derive(Clone, Debug, Default)]
pub struct Components {
    of: Vec<u32>,
    places: Vec<u32>,
    members: Lists<u32>,
    cyclic: Vec<bool>,
}

impl Components {
    /// The number of the component that holds `vertex`.
    #[inline]
    pub fn of(&self, vertex: usize) -> usize {
        self.of[vertex] as usize
    }

    /// Each component's members, in the postorder of a depth-first search.
    pub fn members(&self) -> &Lists<u32> {
        &self.members
    }

    /// Whether `callee` comes before `caller` among all [members](Components::members). The edges for which
    /// that holds form no cycle, and include all that leave a component.
    #[inline]
    pub fn precedes(&self, callee: usize, caller: usize) -> bool {
        self.places[callee] < self.places[caller]
    }

    /// Whether some path leads from `vertex` back to it.
    #[inline]
    pub fn on_cycle(&self, vertex: usize) -> bool {
        self.cyclic[self.of(vertex)]
    }
}
