{{ config(materialized='view') }}

select * from {{ source('staged', 'inputevents') }}
