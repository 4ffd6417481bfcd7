# A guest of one sector, which boots at once. It counts its boots and its clean shutdowns on its disk,
# prints both on its serial port, and powers off when its power button is pressed.
        .code16
        .set COUNTS, 0x7e00
        .set PM_STATUS, 0x600
        .set POWER_BUTTON, 0x100

        xor %ax, %ax
        mov %ax, %ds
        mov %dl, drive
        mov $0x4200, %ax                # read
        call disk
        incb COUNTS
        mov $0x4300, %ax                # write
        call disk

        mov $PM_STATUS + 2, %dx         # let the button be heard
        mov $POWER_BUTTON, %ax
        out %ax, %dx

        mov COUNTS, %ax
        add %al, boots
        add %ah, clean
        mov $text, %si
        mov $end - text, %cx
        mov $0x3f8, %dx
        rep outsb

        mov $PM_STATUS, %dx
idle:   sti
        hlt
        in %dx, %ax
        test $POWER_BUTTON, %ax
        jz idle
        incb COUNTS + 1
        mov $0x4300, %ax
        call disk
        mov $PM_STATUS + 4, %dx         # sleep state 5
        mov $0x2000, %ax
        out %ax, %dx
        hlt

disk:   mov drive, %dl
        mov $second_sector, %si
        int $0x13
        ret

drive:  .byte 0
second_sector:
        .word 16, 1, COUNTS, 0
        .quad 1
text:   .ascii "boots="
boots:  .ascii "0 clean="
clean:  .ascii "0\r\n"
end:
        .org 446                        # Nova refuses a boot sector with no partition
        .long 0x80, 0x83, 1, 2047
        .org 510
        .word 0xaa55
