# Without a zone, loading lubridate asks the system for one, which warns in a container.
if (!nzchar(Sys.getenv("TZ"))) withr::local_timezone("UTC", .local_envir = teardown_env())
