BUILD ?= build
CUDA_HOME ?= /usr/local/cuda
LUA ?= lua5.4
CFLAGS ?= -O2

WARNINGS := -Wall -Wextra -Wshadow -Wconversion
INCLUDES := -Isrc -isystem $(CUDA_HOME)/include $(patsubst -I%,-isystem %,$(shell pkg-config --cflags lua5.4))
COMPILE := $(CC) -std=c11 -D_GNU_SOURCE -fPIC -fvisibility=hidden -pthread $(WARNINGS) $(INCLUDES) $(CFLAGS)
LIBRARIES := -pthread -ldl -lm

SOURCES := $(sort $(shell find src -name '*.c' -not -path 'src/cli/*'))
EMBEDDED := $(sort $(shell find lua api -type f))
OBJECTS := $(SOURCES:%.c=$(BUILD)/%.o) $(BUILD)/embedded.o

all: $(BUILD)/cuda.so

$(BUILD)/%.o: %.c
	@mkdir -p $(@D)
	$(COMPILE) -MMD -MP -c $< -o $@

$(BUILD)/embedded.o: tools/embed.lua $(EMBEDDED)
	@mkdir -p $(@D)
	$(LUA) tools/embed.lua $(BUILD)/embedded.c $(EMBEDDED)
	$(COMPILE) -c $(BUILD)/embedded.c -o $@

$(BUILD)/cuda.so: $(OBJECTS)
	$(CC) -shared -Wl,-z,nodelete $(LDFLAGS) $^ $(LIBRARIES) -o $@

-include $(OBJECTS:.o=.d)
