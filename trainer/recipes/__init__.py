"""Features and heads put together, under the names that --model takes."""
