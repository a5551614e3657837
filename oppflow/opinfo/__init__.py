"""Op-info files: the ini and JSON that declare an operator's tensors, attributes and flags."""
