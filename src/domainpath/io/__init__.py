"""Readers and writers, which take explicit arguments: images, tables, arrays and HDF5."""
