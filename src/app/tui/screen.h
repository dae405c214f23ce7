// The terminal as a grid: taking it over, and writing styled text that cannot spill or misbehave.
#ifndef TW_TUI_SCREEN_H
#define TW_TUI_SCREEN_H

#include "app/cli/options.h"

enum ink {
	INK_PLAIN,
	INK_FAINT,
	INK_STRONG,
	INK_ACCENT,
	INK_ADDRESS,
	INK_SYMBOL,
	INK_BRANCH,
	INK_PLACE,
	INK_ALERT,
	INK_KEYWORD,
	INK_LITERAL,
	INK_COUNT,
};

// What lies behind a row.
enum paper {
	PAPER_PLAIN,
	PAPER_CURRENT,
	PAPER_SELECTED,
	PAPER_BAR,
	PAPER_COUNT,
};

enum glyph {
	GLYPH_RULE,
	GLYPH_WALL,
	GLYPH_GUIDE,
	GLYPH_CURRENT,
	GLYPH_CALLER,
	GLYPH_BREAKPOINT,
	GLYPH_DISABLED,
	GLYPH_BACK,
	GLYPH_ON,
	GLYPH_MORE,
	GLYPH_LEADS_TO,
	GLYPH_FULL,
	GLYPH_EMPTY,
	// Seven bars of growing height follow from here.
	GLYPH_LEVEL,
	GLYPH_COUNT = GLYPH_LEVEL + 7,
};

struct area {
	int x, y, width, height;
};

static inline bool area_holds(struct area area, int x, int y)
{
	return x >= area.x && x < area.x + area.width && y >= area.y && y < area.y + area.height;
}

// Fails, with the terminal untouched, if it cannot show a full screen.
struct tw_error *screen_open(const struct options *options);
// May be called twice.
void screen_close(void);
// Gives the terminal to another program, until the next screen_show().
void screen_suspend(void);
// The descriptor that keys come from.
int screen_input(void);

// Blanks the grid, and gives its size.
struct area screen_clear(void);
// Shows the grid, with the text cursor at that place, or hidden if `x` is negative.
void screen_show(int x, int y);

const char *glyph(enum glyph which);

// Writes along one row. What does not fit is left out.
struct pen {
	int x, y, end;
	enum paper paper;
	// Columns that are still to be scrolled off; and those written or scrolled off, for tabs.
	int hidden, column;
};

// A pen at the start of a row of the area, which it has blanked with that paper.
struct pen pen_at(struct area area, int row, enum paper paper);
// Any bytes may be given: they are escaped.
void pen_bytes(struct pen *pen, enum ink ink, const void *bytes, size_t size);
void pen_text(struct pen *pen, enum ink ink, const char *text);
TW_PRINTF(3, 4) void pen_format(struct pen *pen, enum ink ink, const char *format, ...);
// Repeats `text` up to column `x` of the screen.
void pen_fill(struct pen *pen, enum ink ink, const char *text, int x);

// In columns, as a pen would write it.
int text_width(const void *bytes, size_t size);

#endif
