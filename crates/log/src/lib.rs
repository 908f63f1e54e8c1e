//! The checksummed, segmented log of JunctionMQ.
