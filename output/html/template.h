/* The page before and after its data. embed.cmake makes these from the files in page/. */
#pragma once

extern const char html_template_head[];
extern const char html_template_tail[];
