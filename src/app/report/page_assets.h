// The style sheet and the script that a page carries.
#ifndef TW_REPORT_PAGE_ASSETS_H
#define TW_REPORT_PAGE_ASSETS_H

extern const char page_style[], page_script[];

#endif
