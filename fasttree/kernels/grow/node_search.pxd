from libc.stdint cimport int64_t

from fasttree.kernels.grow.growth cimport Growth, OpenNode, Worker
from fasttree.kernels.split.search cimport Search

cdef struct NodeSearch:  # a search among the rows of an open node
    Search search  # first, so that its callbacks can get at the rest
    Growth* growth
    OpenNode* open_node
    bint parallel
    bint draws_together  # random_together.pyx searches the RAW columns
    int64_t n_fetched  # cells, by the search by bounds

cdef void start_node_search(
    NodeSearch* job, Growth* growth, Worker* owner, OpenNode* open_node, bint parallel
) noexcept nogil
cdef void search_columns(Search* search) noexcept nogil


cdef inline Growth* growth_of(const Search* search) noexcept nogil:
    return (<const NodeSearch*>search).growth


cdef inline Worker* owner_of(const Search* search) noexcept nogil:
    return <Worker*>search.scratch
