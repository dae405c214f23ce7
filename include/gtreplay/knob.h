/** @file A tool's own options, which follow its name: `-t ./tool.so --name value`. */
#ifndef GTREPLAY_KNOB_H
#define GTREPLAY_KNOB_H

#include "gtreplay_assert.h"

/**
 * Not in Intel's interface: how C declares a knob. Call it from GTReplay_Entry(), before
 * ConfigureGTReplay(). Gives the last value that the knob was given, "" if it was given none, and
 * NULL if it was not given. The value lasts as long as the tool is loaded.
 */
GTREPLAY_API const char *tw_gtreplay_knob(const char *name, const char *help);

#ifdef __cplusplus
#include <type_traits>

/* Each tool has knobs of its own, though several are loaded. */
class __attribute__((visibility("hidden"))) KnobBase
{
      public:
	KnobBase(const KnobBase &) = delete;
	KnobBase &operator=(const KnobBase &) = delete;

	static void ConfigureAll()
	{
		for (KnobBase *knob : All()) {
			const char *text = tw_gtreplay_knob(knob->name.c_str(), knob->help.c_str());
			if (!knob->Set(text))
				tw_gtreplay_stop(nullptr, 0,
						 "--" + knob->name + " cannot be '" + text + "'");
		}
	}

      protected:
	KnobBase(const std::string &called, const std::string &about) : name(called), help(about)
	{
		All().push_back(this);
	}

	~KnobBase()
	{
		All().remove(this);
	}

	static bool Parse(const std::string &text, std::string &out)
	{
		out = text;
		return true;
	}

	static bool Parse(const std::string &text, bool &out)
	{
		out = text.empty() || text == "1" || text == "true";
		return out || text == "0" || text == "false";
	}

	/* An integer is decimal unless it starts with 0x. */
	template <typename T> static bool Parse(const std::string &text, T &out)
	{
		std::istringstream in(text);
		if (text.compare(0, 2, "0x") == 0)
			in >> std::hex;
		return !(std::is_unsigned<T>::value && text.find('-') != std::string::npos) &&
		       in >> out && in.peek() == EOF;
	}

      private:
	/* NULL stands for the default. */
	virtual bool Set(const char *text) = 0;

	static std::list<KnobBase *> &All()
	{
		static std::list<KnobBase *> all;
		return all;
	}

	std::string name, help;
};

/**
 * A global `Knob<int> limit("limit", 10, "help")` has its value once ConfigureGTReplay() has run,
 * and converts to T. A `Knob<bool>` needs no value.
 */
template <typename T> class __attribute__((visibility("hidden"))) Knob final : public KnobBase
{
      public:
	Knob(const std::string &called, const T &fallback, const std::string &about)
	    : KnobBase(called, about), usual(fallback), value(fallback)
	{
	}

	const T &GetValue() const
	{
		return value;
	}

	operator const T &() const
	{
		return value;
	}

	template <typename Other> bool operator==(const Other &other) const
	{
		return value == static_cast<T>(other);
	}

	template <typename Other> bool operator!=(const Other &other) const
	{
		return !(*this == other);
	}

	friend std::ostream &operator<<(std::ostream &out, const Knob &knob)
	{
		return out << knob.value;
	}

      private:
	bool Set(const char *text) override
	{
		value = usual;
		return !text || Parse(text, value);
	}

	T usual, value;
};
#endif

#endif
