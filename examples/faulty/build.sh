#!/bin/bash
vendor_name=faulty
