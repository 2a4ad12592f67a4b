"""From a file to a result: gate, encode, decide, explain."""
