//! One module per subcommand: its arguments, and the report that it builds.
