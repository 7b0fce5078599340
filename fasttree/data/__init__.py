"""Tables, targets and files, as typed columns and a schema. Private."""
