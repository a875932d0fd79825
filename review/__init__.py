"""From a panel's answers to one review: parse, cite, merge, measure coverage, cross-check."""
