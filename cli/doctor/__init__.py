"""The parts of `confer doctor`."""
