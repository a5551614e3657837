"""Build and check the metadata of Ascend (CANN) operator packages, without CANN."""
