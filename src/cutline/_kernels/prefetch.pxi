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
    # A CPU overlaps scattered reads by itself, but scattered writes only if told this far ahead.
    AHEAD = 48
