# Our own dynamic loader, and the system's libraries that its images import from.
target_sources(kw_core PRIVATE image.c library.c lifetime.c lock.c nonshared.c object.c system.c tls.c)
