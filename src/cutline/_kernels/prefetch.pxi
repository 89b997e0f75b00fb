cdef extern from *:
    """
    #ifdef __GNUC__
    #define fetch(address) __builtin_prefetch(address, 1, 1)
    #else
    #define fetch(address)
    #endif
    """
    void fetch(const void* address) noexcept nogil

cdef enum:
    # A CPU overlaps more scattered reads and writes if it is told of them this far ahead.
    AHEAD = 48
