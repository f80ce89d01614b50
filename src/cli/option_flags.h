/* The flags of the options in format/options.h. Their settings are a kw_module_options. */
#ifndef KW_CLI_OPTION_FLAGS_H
#define KW_CLI_OPTION_FLAGS_H

#include "cli/flags.h"
#include "format/options.h"

/* The table lives as long as the process. */
const kw_flag *kw_option_flags(kw_option_group group);

kw_flag_reader kw_flag_entry; /* kw_names: one function each time */

#endif
